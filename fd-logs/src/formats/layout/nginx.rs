//! nginx's `log_format`: text with `$name` or `${name}` in it.

use super::piece::Piece;

pub(super) fn has_variable(format: &str) -> bool {
    pieces(format).iter().any(|piece| matches!(piece, Piece::Field(_)))
}

pub(super) fn pieces(format: &str) -> Vec<Piece> {
    let mut pieces = Vec::new();
    let mut parts = format.split('$');
    pieces.extend(parts.next().map(|text| Piece::Text(text.into())));
    for part in parts {
        let is_in_name = |letter: char| letter.is_ascii_alphanumeric() || letter == '_';
        let (name, text) = match part.strip_prefix('{').and_then(|rest| rest.split_once('}')) {
            Some(braced) => braced,
            None => part.split_at(part.find(|letter| !is_in_name(letter)).unwrap_or(part.len())),
        };
        pieces.push(match name {
            "" => Piece::Text("$".into()),
            name => Piece::Field(name.to_ascii_lowercase()),
        });
        pieces.push(Piece::Text(text.into()));
    }
    pieces.retain(|piece| *piece != Piece::Text(String::new()));
    pieces
}
