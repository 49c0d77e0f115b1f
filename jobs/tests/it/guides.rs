//! The commands in the guides, and the output that those show.
//!
//! In a `console` block, a line that starts with `$ ` is a command, and the lines after it are some of
//! what it prints. A block whose first line is the comment `# NAME` or `-- NAME` is a file to save under that name.

use itertools::Itertools;

use crate::support::cluster::Cluster;
use crate::support::{Sandbox, project};

/// A guide leaves rows out, so its columns may be narrower than the real ones.
fn words(line: &str) -> String {
    line.split_whitespace().join(" ")
}

fn follow(sandbox: &Sandbox, guide: &str) {
    let text = std::fs::read_to_string(project().join("docs").join(guide)).unwrap();
    let mut commands = 0;
    for block in text.split("```").skip(1).step_by(2) {
        let (language, content) = block.split_once('\n').unwrap();
        if let Some(named) = content.strip_prefix("# ").or_else(|| content.strip_prefix("-- ")) {
            sandbox.write(named.lines().next().unwrap(), content);
        } else if language == "console" {
            for step in format!("\n{}", content.replace("\\\n", " ")).split("\n$ ").skip(1) {
                let (command, shown) = step.split_once('\n').unwrap_or((step, ""));
                let ran = sandbox.ok(command);
                let printed = ran.out.lines().chain(ran.err.lines()).map(words).collect_vec();
                for line in shown.lines().map(words).filter(|line| !line.is_empty()) {
                    assert!(
                        printed.contains(&line),
                        "{guide}: {command} does not print\n{line}\nbut\n{}{}",
                        ran.out,
                        ran.err
                    );
                }
                commands += 1;
            }
        }
    }
    assert!(commands >= 3, "{guide}");
}

#[test]
fn the_tutorial() {
    follow(&Sandbox::new(), "tutorial.md");
}

#[test]
fn buying_hardware() {
    follow(&Sandbox::new(), "guides/buy-hardware.md");
}

#[test]
fn finding_why_a_cdn_misses() {
    follow(&Sandbox::new(), "guides/why-it-misses.md");
}

#[test]
fn mixing_traffic() {
    follow(&Sandbox::new(), "guides/mix-traffic.md");
}

#[test]
fn running_every_night_on_a_cluster() {
    let mut sandbox = Sandbox::new();
    let _cluster = Cluster::start(&mut sandbox);
    follow(&sandbox, "guides/every-night.md");
}

#[test]
fn reading_an_answer() {
    follow(&Sandbox::new(), "guides/read-an-answer.md");
}

#[test]
fn every_link_in_the_docs_leads_to_a_file_and_a_heading() {
    let pages = ["docs", "docs/guides"]
        .into_iter()
        .flat_map(|folder| project().join(folder).read_dir().unwrap());
    let pages = pages
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().is_some_and(|ending| ending == "md"));
    let anchor = |heading: &str| {
        let is_kept = |letter: &char| letter.is_alphanumeric() || " -_".contains(*letter);
        heading
            .trim_start_matches('#')
            .trim()
            .to_lowercase()
            .chars()
            .filter(is_kept)
            .join("")
            .replace(' ', "-")
    };
    for page in pages.chain(["README.md", "CHANGELOG.md"].map(|name| project().join(name))) {
        let text = std::fs::read_to_string(&page).unwrap();
        let links = text.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        for link in links.filter(|link| !link.contains("://")) {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_heading = || {
                let text = std::fs::read_to_string(&target).unwrap();
                text.lines().any(|line| line.starts_with('#') && anchor(line) == heading)
            };
            assert!(
                target.exists() && (heading.is_empty() || has_heading()),
                "{}: {link}",
                page.display()
            );
        }
    }
}
