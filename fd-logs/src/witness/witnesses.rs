//! The fields of a sample while their roles are being settled.

use fd_core::text::quoted;
use itertools::Itertools;

use super::kind::Kind;
use super::name::Rank;
use super::sample::Field;
use crate::findings::HostDoubt;
use crate::header::Header;
use crate::roles::Role;
use crate::url::without_secrets;

/// What is settled before any value is looked at.
#[derive(Default)]
pub(crate) struct Given {
    /// The columns of each role that the user or the vendor named. A role with none is to stay empty.
    pub(crate) roles: Vec<(Role, Vec<usize>)>,
    /// Whether the time, the URL and the size are to be found too, as they are unless a vendor fixes them.
    pub(crate) has_own_columns: bool,
    pub(crate) may_lack_time: bool,
    pub(crate) needs_size: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Assignment {
    /// The roles that were found, each with its columns.
    pub(crate) roles: Vec<(Role, Vec<usize>)>,
    pub(crate) host: HostDoubt,
    /// Each is a clause that says what the values leave open.
    pub(crate) questions: Vec<String>,
}

pub(super) struct Witnesses<'a> {
    pub(super) header: &'a Header,
    pub(super) fields: &'a [Field<'a>],
    pub(super) given: &'a Given,
    pub(super) found: Assignment,
}

impl<'a> Witnesses<'a> {
    pub(super) fn new(header: &'a Header, fields: &'a [Field<'a>], given: &'a Given) -> Self {
        Self { header, fields, given, found: Assignment::default() }
    }

    pub(super) fn into_assignment(self) -> Assignment {
        self.found
    }

    fn roles(&self) -> impl Iterator<Item = &(Role, Vec<usize>)> {
        self.given.roles.iter().chain(&self.found.roles)
    }

    pub(super) fn is_settled(&self, role: Role) -> bool {
        self.roles().any(|(settled, _)| *settled == role)
    }

    pub(super) fn is_given(&self, role: Role) -> bool {
        self.given.roles.iter().any(|(given, _)| *given == role)
    }

    pub(super) fn all_of(&self, role: Role) -> Vec<&'a Field<'a>> {
        let columns =
            self.roles().filter(|(settled, _)| *settled == role).flat_map(|(_, columns)| columns);
        columns.filter_map(|column| self.fields.get(*column)).collect()
    }

    pub(super) fn of(&self, role: Role) -> Option<&'a Field<'a>> {
        self.all_of(role).into_iter().next()
    }

    /// The field that has the URL, whether in a request line or alone.
    pub(super) fn target(&self) -> Option<&'a Field<'a>> {
        self.of(Role::Request).or(self.of(Role::Path))
    }

    /// The fields that could take the role, the best name first. There are none if it is settled.
    ///
    /// A field has one role, except that a part of an id may also be the host, the path or the query.
    pub(super) fn candidates(
        &self,
        role: Role,
        fits: impl Fn(&Field<'_>, Rank) -> bool,
    ) -> Vec<&'a Field<'a>> {
        if self.is_settled(role) {
            return Vec::new();
        }
        let may_share = matches!(role, Role::Host | Role::Path | Role::Query);
        let is_taken = |field: &Field<'_>| {
            let mut exclusive =
                self.roles().filter(|(settled, _)| !(may_share && *settled == Role::Id));
            exclusive.any(|(_, columns)| columns.contains(&field.column))
        };
        let ranked = self
            .fields
            .iter()
            .filter(|field| !is_taken(field))
            .map(|field| (field.rank(role), field));
        let fitting = ranked.filter(|(rank, field)| *rank != Rank::Denies && fits(field, *rank));
        // A field that the first rows leave empty may be filled later, but one that has values is surer.
        fitting
            .sorted_by_key(|(rank, field)| (field.kind == Kind::Empty, *rank))
            .map(|(_, field)| field)
            .collect()
    }

    pub(super) fn take(&mut self, role: Role, field: Option<&Field<'_>>) {
        self.found.roles.extend(field.map(|field| (role, vec![field.column])));
    }

    pub(super) fn take_by_usual_name(&mut self, role: Role) {
        let named = self.candidates(role, |_, rank| rank.is_usual());
        self.take(role, named.first().copied());
    }

    /// Takes the first of two fields that fit a role equally well but disagree, and asks about it.
    pub(super) fn take_in_doubt(&mut self, role: Role, [first, second]: [&Field<'_>; 2]) {
        self.take(role, Some(first));
        let question =
            format!("{} and {} could both be the {role}", self.shown(first), self.shown(second));
        self.found.questions.push(question);
    }

    /// Takes a field for a role that no name gives it, and asks about that.
    pub(super) fn propose(&mut self, role: Role, field: &Field<'_>) {
        self.take(role, Some(field));
        let question = format!(
            "no name says which field has the {role}, though {} behaves like it",
            self.shown(field)
        );
        self.found.questions.push(question);
    }

    /// Asks whether the field has the role, and goes on as if it had not.
    pub(super) fn leave_in_doubt(&mut self, role: Role, field: &Field<'_>, cause: &str) {
        let question = format!("{} may be the {role}, though {cause}", self.shown(field));
        self.found.questions.push(question);
    }

    pub(super) fn has_role(&self, field: &Field<'_>) -> bool {
        self.roles().any(|(_, columns)| columns.contains(&field.column))
    }

    /// The field's name, and an example of its values.
    fn shown(&self, field: &Field<'_>) -> String {
        let example = field.present().next().unwrap_or_default();
        let name = self.header.name_of(field.column);
        format!("field {} (such as {})", name.escape_debug(), quoted(&without_secrets(example)))
    }
}
