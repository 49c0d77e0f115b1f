//! One command for every night.

use chrono::{Days, Utc};

use crate::support::{Sandbox, line};

fn filled(sandbox: &Sandbox, flags: &str, text: &str) -> String {
    sandbox.write("echo.sql", "SELECT $text AS text");
    let ran = sandbox.ok(&format!("footprint run echo.sql --csv {flags} --set 'text={text}'"));
    ran.out.lines().nth(1).unwrap().into()
}

#[test]
fn a_date_is_filled_in_or_refused() {
    let sandbox = Sandbox::new();
    for (text, expected) in [
        ("é/{date}/{date-1}/{date+306}", "é/2024-03-01/2024-02-29/2025-01-01"),
        ("at {date:%Y/%m/%d} {date-1:%s}", "at 2024/03/01 1709164800"),
        ("%{date}o ${date} {dated}", "%{date}o ${date} {dated}"),
    ] {
        assert_eq!(filled(&sandbox, "--date 2024-03-01", text), expected);
    }
    // Midnight may pass while it runs.
    let yesterday = || (Utc::now().date_naive() - Days::new(1)).to_string();
    let (before, said) = (yesterday(), filled(&sandbox, "--date=yesterday", "{date}"));
    assert!([before, yesterday()].contains(&said), "{said}");
    for day in ["2024-02-30", "24-03-01"] {
        sandbox.run(&format!("footprint size run --date {day}")).fails(2, &["--date is yesterday"]);
    }
    for (flags, text) in [
        ("", "{date}"),
        ("--date today", "{date - 1}"),
        ("--date today", "{DATE}"),
        ("--date today", "{yesterday}"),
    ] {
        let compute = format!("footprint compute --input logs {flags} --output 'runs/{text}'");
        sandbox.run(&compute).fails(2, &[&format!("{text} is not filled in")]);
    }
    sandbox.ok("footprint sql -c \"SELECT '{date}' AS text\"").says(&["{date}"]);
    sandbox.run("footprint size {date:%Q} --date today").fails(2, &["{date:%Q} is not a date"]);
}

#[test]
fn the_same_settings_serve_the_first_night_and_the_next() {
    let mut sandbox = Sandbox::new();
    sandbox.write("logs/2023/11/14/log", line(0, 1, 5));
    sandbox.write("logs/2023/11/15/log", line(7200, 1, 5));
    sandbox.write(
        "night.toml",
        "date = '2023-11-14'\ninput = 'logs/{date:%Y/%m/%d}'\nkeep-requests = true",
    );
    sandbox.set("S3_OUTPUT_PREFIX", "runs/{date}");
    let night = "footprint compute --settings night.toml --warm-from runs/{date-1}";
    sandbox.run(night).fails(1, &["runs/2023-11-13"]);
    sandbox.ok(&format!("{night} --allow-cold-start")).says(&["runs/2023-11-13 does not exist"]);
    let second = sandbox.ok(&format!("FD_DATE=2023-11-15 {night} --allow-cold-start"));
    assert!(!second.err.contains("does not exist"), "{}", second.err);
    let rows = sandbox.run("footprint size runs/2023-11-15 --at 1MiB --json").json();
    assert_eq!(rows[0]["hit_ratio"], 1.0);

    // A night that is damaged is not one that is missing.
    sandbox.ok("rm runs/2023-11-14/_manifest.json");
    sandbox
        .run(&format!("{night} --allow-cold-start --date 2023-11-15 --overwrite"))
        .fails(1, &["runs/2023-11-14"]);
    sandbox
        .run("footprint compute --input logs --allow-cold-start --date today")
        .fails(2, &["has no effect without --warm-from"]);
}
