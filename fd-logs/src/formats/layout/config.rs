//! Takes a log format out of the line of a config that it was pasted from.

/// Reads `log_format name '…' '…';`, `LogFormat "…" name`, those quoted parts alone, or a bare format.
pub(super) fn format_in(text: &str) -> Result<String, String> {
    let text = text.trim();
    let first_word = text.split_whitespace().next().unwrap_or_default().to_ascii_lowercase();
    let is_directive = matches!(&*first_word, "log_format" | "logformat" | "customlog" | "-f");
    let (quoted, outside) = split_quotes(text);
    // In a bare format, something stands between or around the quotes.
    let is_only_quotes = outside.trim_matches([' ', '\t', '\r', '\n', ';']).is_empty()
        && (text.starts_with('\'') || quoted.len() == 1);
    if !is_directive && !is_only_quotes {
        return Ok(unescape(text));
    }
    if quoted.is_empty() {
        return Err("the format in it must be in quotes".into());
    }
    Ok(quoted.iter().map(|part| unescape(part)).collect())
}

/// The quoted parts, and all else.
fn split_quotes(text: &str) -> (Vec<String>, String) {
    let mut quoted = Vec::new();
    let mut outside = String::new();
    let mut letters = text.chars();
    while let Some(letter) = letters.next() {
        if !matches!(letter, '"' | '\'') {
            outside.push(letter);
            continue;
        }
        let mut part = String::new();
        while let Some(inner) = letters.next().filter(|inner| *inner != letter) {
            part.push(inner);
            if inner == '\\' {
                part.extend(letters.next());
            }
        }
        quoted.push(part);
    }
    (quoted, outside)
}

fn unescape(text: &str) -> String {
    let mut plain = String::new();
    let mut letters = text.chars();
    while let Some(letter) = letters.next() {
        if letter != '\\' {
            plain.push(letter);
            continue;
        }
        match letters.next() {
            Some('t') => plain.push('\t'),
            Some('\n' | 'n') | None => {}
            Some(escaped @ ('"' | '\'' | '\\')) => plain.push(escaped),
            Some(other) => plain.extend(['\\', other]),
        }
    }
    plain
}

#[test]
fn a_format_is_the_same_however_much_of_its_config_is_pasted() {
    for pasted in [
        r#"$a "$b""#,
        r#"$a \"$b\""#,
        r#"'$a ' '"$b"';"#,
        "log_format main escape=json '$a '\n    '\"$b\"';",
        r#"LogFormat "$a \"$b\"" combined"#,
        r#""$a \"$b\"""#,
    ] {
        assert_eq!(format_in(pasted).unwrap(), r#"$a "$b""#, "{pasted}");
    }
    assert_eq!(format_in(r#""$a" "$b""#).unwrap(), r#""$a" "$b""#);
}
