//! The report in a real browser.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use crate::designs::{PLAN, number, with_logs_and_prices};
use crate::explain;
use crate::sizing::cycle;
use crate::support::chromium::Chromium;
use crate::support::{Sandbox, eventually, line};

#[test]
#[ignore = "needs Chromium; see scripts/server-tests"]
fn the_report_draws_offline_and_keeps_names_as_text() {
    let sandbox = Sandbox::new();
    let names = ["<script>", "<img src=x onerror=alert(1)>", "<b>\"$x$\"&amp;"];
    let small: String = (0..2045)
        .map(|class| line(9000, class, 1).replace("mm1", &format!("small-{class}")))
        .collect();
    sandbox.write(
        "log",
        names
            .iter()
            .zip([16, 8, 4])
            .map(|(name, objects)| cycle(name, objects))
            .collect::<String>()
            + &small,
    );
    sandbox.ok("footprint compute --input log --output run --split-by map; footprint report run --output page.html --after 0 --no-forecast");

    let mut browser = Chromium::open(&sandbox, "page.html", 600);
    let url = format!("file://{}", sandbox.path("page.html").display());
    for selector in ["td", ".legendtext"] {
        let shown = browser.texts(selector);
        assert!(names.iter().all(|name| shown.iter().any(|text| text == name)), "{selector}");
    }
    assert_eq!(browser.evaluate("[document.scripts.length, document.images.length, document.documentElement.scrollWidth <= innerWidth]"), json!([2, 0, true]));
    assert!(
        browser
            .evaluate("document.body.innerText")
            .as_str()
            .unwrap()
            .contains("2023-11-14 22:14:24 to 2023-11-15 00:43:20 UTC")
    );

    // The two spots of this class's curve that no other curve touches.
    for (mib, ratio, expected) in
        [(15, 0.0, "<script>: 0.0% at 15 MiB"), (30, 0.75, "<script>: 75.0% at 30 MiB")]
    {
        let spot = browser.evaluate(&format!(
            "{{ const chart = [...document.querySelectorAll('.chart')].find(chart => chart.data.length == 8);
             Plotly.Fx.unhover(chart);
             chart.scrollIntoView({{block: 'center'}});
             const box = chart.getBoundingClientRect(), {{xaxis, yaxis}} = chart._fullLayout;
             ({{type: 'mouseMoved', x: box.left + xaxis._offset + xaxis.d2p({mib} * 2 ** 20),
               y: box.top + yaxis._offset + yaxis.d2p({ratio}) - 1}}) }}"
        ));
        browser.call("Input.dispatchMouseEvent", spot);
        let hover = eventually("a value shows", || browser.texts(".hovertext").pop());
        assert_eq!(hover, expected);
    }

    for event in &browser.events {
        let method = event["method"].as_str().unwrap();
        assert!(
            ![
                "Runtime.exceptionThrown",
                "Runtime.consoleAPICalled",
                "Log.entryAdded",
                "Page.javascriptDialogOpening"
            ]
            .contains(&method),
            "{event}"
        );
        let requested = event["params"]["request"]["url"].as_str();
        assert!(
            requested.is_none_or(|requested| requested == url || requested.starts_with("data:")),
            "{event}"
        );
    }
    assert!(browser.events.iter().any(|event| event["method"] == "Network.requestWillBeSent"));
}

/// Fails unless the text starts with the value, as rounded to the digits that it shows.
#[track_caller]
pub fn assert_shows(text: &str, value: f64) {
    let text = text.trim_start_matches('~').replace(',', "");
    let end = text.find(|letter: char| !letter.is_ascii_digit() && letter != '.');
    let (digits, rest) = text.split_at(end.unwrap_or(text.len()));
    let units = [
        ("%", 0.01),
        (" KiB", 1024.0),
        (" MiB", 1_048_576.0),
        (" GiB", 1_073_741_824.0),
        (" kbit", 1e3),
        (" Mbit", 1e6),
    ];
    let unit =
        units.into_iter().find(|(name, _)| rest.starts_with(name)).map_or(1.0, |(_, unit)| unit);
    let decimals = digits.split_once('.').map_or(0, |(_, decimals)| decimals.len());
    let error = (digits.parse::<f64>().unwrap() - value / unit).abs();
    assert!(error < 10_f64.powi(-(decimals as i32)), "{text} is not {value}");
}

pub fn total_bytes(design: &Value) -> f64 {
    design["edges"].as_object().unwrap().values().chain([&design["parent_bytes"]]).map(number).sum()
}

#[track_caller]
pub fn assert_shows_design(facts: &[String], design: &Value) {
    assert_shows(&facts[0], total_bytes(design));
    for (fact, key) in
        facts[1..].iter().zip(["hit_ratio", "origin_peak_bits_per_second", "monthly_cost"])
    {
        assert_shows(fact, number(&design[key]));
    }
}

#[test]
#[ignore = "needs Chromium; see scripts/server-tests"]
fn a_plans_page_has_its_numbers_and_its_slider_works_by_keyboard() {
    let sandbox = with_logs_and_prices();
    let plan = sandbox.run(&format!("{PLAN} --prices prices.toml --json")).json();
    let mut browser = Chromium::open(&sandbox, "plan/report.html", 1200);
    assert_shows_design(&browser.texts("section:first-of-type .value"), &plan);
    assert_shows_design(&browser.texts(".slider .value"), &plan);
    let purchase = browser.texts("section:nth-of-type(2) td");
    for row in purchase.chunks(6) {
        assert_shows(&row[1], number(plan["edges"].get(&row[0]).unwrap_or(&plan["parent_bytes"])));
    }
    assert_eq!(purchase.len(), 3 * 6);

    while browser.evaluate("document.activeElement.type") != "range" {
        browser.press("Tab", 9);
    }
    browser.press("Home", 36);
    for design in plan["scaled"].as_array().unwrap() {
        assert_shows_design(&browser.texts(".slider .value"), design);
        let highest = browser.evaluate("Math.max(...document.querySelector('.origin').data[0].y)");
        assert!(
            (number(&highest) / number(&design["origin_peak_bits_per_second"]) - 1.0).abs() < 1e-6
        );
        browser.press("ArrowRight", 39);
    }
}

#[test]
#[ignore = "needs Chromium; see scripts/server-tests"]
fn a_runs_page_has_the_numbers_of_size() {
    let sandbox = Sandbox::with_logs(30_000);
    sandbox.computed("--input logs --split-by site");
    sandbox.ok("footprint report computed --hit-ratio 30% --at 256MiB,1GiB --output page.html");
    let of_fleet = |question: &str| {
        let answers = sandbox.run(&format!("footprint size computed {question} --json")).json();
        let rows = answers.as_array().unwrap().iter().filter(|row| row["descriptor"] == "(fleet)");
        rows.map(|row| row["steady"].clone()).collect::<Vec<_>>()
    };
    let mut browser = Chromium::open(&sandbox, "page.html", 1200);
    let top = browser.texts("section:first-of-type .value");
    for (fact, key) in top.iter().zip(["cache_bytes", "hit_ratio", "origin_peak_bits_per_second"]) {
        assert_shows(fact, number(&of_fleet("--hit-ratio 30%")[0][key]));
    }
    for (place, answer) in of_fleet("--at 256MiB,1GiB").iter().enumerate() {
        let row = browser.texts(&format!("section:nth-of-type(2) tr:nth-child({}) td", place + 1));
        assert!(row[0].contains(["2 × 256 MiB", "2 × 1 GiB"][place]), "{row:?}");
        assert_shows(&row[1], number(&answer["hit_ratio"]));
        assert_shows(&row[2], number(&answer["byte_hit_ratio"]));
        assert_shows(&row[5], number(&answer["origin_peak_bits_per_second"]));
    }
}

/// `page.html`, of 206 classes. The first has a long name, and the next two have names that a
/// spreadsheet would change.
fn with_many_classes() -> Sandbox {
    let sandbox = Sandbox::new();
    let odd = ["w".repeat(150), "=1+1".into(), "007".into()];
    let names = odd.into_iter().chain((3..206).map(|class| format!("class{class}x")));
    sandbox.write(
        "log",
        names.zip(2..).map(|(name, objects)| cycle(&name, objects)).collect::<String>(),
    );
    sandbox.ok("footprint compute --input log --output run --split-by map");
    sandbox.ok("footprint report run --output page.html --after 0");
    sandbox
}

#[test]
#[ignore = "needs Chromium and pdftotext; see scripts/server-tests"]
fn a_printed_page_has_every_row_and_whole_charts() {
    let sandbox = with_many_classes();
    let mut browser = Chromium::open(&sandbox, "page.html", 1200);
    let pdf = browser.call("Page.printToPDF", json!({}));
    sandbox.write("page.pdf", STANDARD.decode(pdf["data"].as_str().unwrap()).unwrap());
    let text = sandbox.ok("pdftotext -layout page.pdf -").out;
    for class in 3..206 {
        assert!(text.contains(&format!("class{class}x")), "{class}");
    }
    // A chart's caption is at its top, and the title of its axis at its foot.
    let captions = browser.evaluate(
        "[...document.querySelectorAll('figure:has(.xtitle) figcaption')].map(node => node.textContent)",
    );
    assert!(captions.as_array().unwrap().len() > 2);
    for caption in captions.as_array().unwrap() {
        let has_both = |page: &str| {
            page.lines()
                .map(str::trim)
                .skip_while(|line| caption != line)
                .any(|line| line == "Cache size")
        };
        assert!(text.split('\u{c}').any(has_both), "{caption}");
    }
}

#[test]
#[ignore = "needs Chromium; see scripts/server-tests"]
fn on_a_phone_no_number_is_out_of_sight_and_a_swipe_on_a_chart_scrolls() {
    let sandbox = with_many_classes();
    let mut browser = Chromium::open(&sandbox, "page.html", 390);
    browser
        .evaluate("document.querySelectorAll('[aria-expanded]').forEach(button => button.click())");
    let hidden = "[...document.querySelectorAll('td, dd')].filter(cell => {
        const box = cell.getBoundingClientRect();
        return cell.textContent && (box.right > 390 || box.width == 0 || cell.scrollWidth > cell.clientWidth + 1);
    }).map(cell => cell.textContent)";
    assert_eq!(browser.evaluate(hidden), json!([]));
    assert!(browser.texts("td").contains(&"w".repeat(150)));

    let before = browser
        .evaluate("document.querySelector('.chart').scrollIntoView({block: 'center'}); scrollY");
    assert_eq!(
        browser.evaluate("document.elementFromPoint(200, 420).closest('.chart') !== null"),
        true
    );
    let mut touch = |kind: &str, points: Value| {
        browser.call("Input.dispatchTouchEvent", json!({"type": kind, "touchPoints": points}));
    };
    touch("touchStart", json!([{"x": 200, "y": 420}]));
    (1..=10).for_each(|step| touch("touchMove", json!([{"x": 200, "y": 420 - 20 * step}])));
    touch("touchEnd", json!([]));
    browser.wait_until(&format!("scrollY > {before} + 100"));
}

#[test]
#[ignore = "needs Chromium; see scripts/server-tests"]
fn a_table_sorts_by_value_and_downloads_with_names_as_text() {
    let sandbox = with_many_classes();
    let mut browser = Chromium::open(&sandbox, "page.html", 1200);
    browser.evaluate("document.querySelector('.folded th:nth-child(4) button').focus()");
    let mut press_enter = || {
        browser.press("Enter", 13);
        browser.texts(".folded td:nth-child(4)")
    };
    let mut rising = press_enter();
    assert_eq!([&rising[0], &rising[205]], ["8 MiB", "828 MiB"]);
    rising.reverse();
    assert_eq!(press_enter(), rising);

    let csv = downloaded(&sandbox, &mut browser, ".folded");
    assert!(csv.contains("\r\n\"'=1+1\",") && csv.contains("\r\n\"'007\","), "{csv}");
    assert_eq!(csv.lines().count(), 207);
    let lines: Vec<Vec<_>> = csv.lines().map(|line| line.split(',').collect()).collect();
    assert_eq!([lines[0][3], lines[0][4]], ["\"Sent (bytes)\"", "\"Hit ratio (fraction)\""]);
    assert_eq!(
        [lines[1][3], lines[206][3]],
        [828 << 20, 8 << 20].map(|bytes: u64| bytes.to_string())
    );
    assert!(
        lines[1..].iter().all(|line| line[1..6].iter().all(|field| field.parse::<f64>().is_ok())),
        "{csv}"
    );

    // The button is far down the page once every row is shown.
    let top = "document.querySelector('[aria-expanded]').getBoundingClientRect().top";
    let click = "document.querySelector('[aria-expanded]').click()";
    let before = browser.evaluate(&format!("{click}; document.querySelector('[aria-expanded]').scrollIntoView({{block: 'center'}}); {top}"));
    let after = browser.evaluate(&format!("{click}; {top}"));
    assert!((number(&after) - number(&before)).abs() < 2.0, "{before} {after}");
}

/// The CSV of the first table that the selector finds.
fn downloaded(sandbox: &Sandbox, browser: &mut Chromium, table: &str) -> String {
    let folder = sandbox.path("saved");
    browser.call("Page.setDownloadBehavior", json!({"behavior": "allow", "downloadPath": folder}));
    browser.evaluate(&format!("document.querySelector('{table} + .actions .download').click()"));
    let is_whole = |name: &String| name.ends_with(".csv");
    let name = eventually("it is saved", || sandbox.names("saved").into_iter().find(is_whole));
    sandbox.read(&format!("saved/{name}"))
}

#[test]
#[ignore = "needs Chromium; see scripts/server-tests"]
fn totals_and_empty_cells_sort_last_and_intervals_download_as_columns() {
    let sandbox = with_logs_and_prices();
    sandbox.ok(&format!("{PLAN} --prices prices.toml"));
    sandbox.ok("footprint compute --input logs --output run; footprint report run --no-forecast --output page.html");
    let mut browser = Chromium::open(&sandbox, "page.html", 1200);
    let ages = "#part-2 td[data-label=\"Cache age\"]";
    for _ in ["rising", "falling"] {
        browser.evaluate("document.querySelector('#part-2 th:nth-child(7) button').click()");
        let are_words = browser
            .texts(ages)
            .iter()
            .map(|age| age.starts_with(char::is_alphabetic))
            .collect::<Vec<_>>();
        assert!(
            are_words.is_sorted() && !are_words[0] && are_words[are_words.len() - 1],
            "{are_words:?}"
        );
    }
    drop(browser);

    let mut browser = Chromium::open(&sandbox, "plan/report.html", 1200);
    for _ in ["rising", "falling"] {
        browser.evaluate("document.querySelector('table:has(tfoot) th:last-child button').click()");
        assert_eq!(browser.texts("table:has(tfoot) td:first-child").last().unwrap(), "Total");
    }
    let csv = downloaded(&sandbox, &mut browser, "table:has([data-low])");
    assert!(
        csv.contains(
            r#""Hit ratio (fraction)","Hit ratio, low (fraction)","Hit ratio, high (fraction)""#
        ),
        "{csv}"
    );
}

#[test]
#[ignore = "needs Chromium; see scripts/server-tests"]
fn the_dark_theme_is_followed_on_a_screen_and_not_on_paper() {
    let sandbox = Sandbox::with_logs(2000);
    sandbox
        .ok("footprint compute --input logs --output run; footprint report run --output page.html");
    let mut browser = Chromium::open(&sandbox, "page.html", 1200);
    for (media, is_dark) in [("screen", true), ("print", false)] {
        let features = json!([{"name": "prefers-color-scheme", "value": "dark"}]);
        browser.call("Emulation.setEmulatedMedia", json!({"media": media, "features": features}));
        let are_dark = "[getComputedStyle(document.body).backgroundColor, getComputedStyle(document.querySelector('.xtick text')).fill]
            .map(colour => colour.match(/\\d+/)[0] < 128)";
        assert_eq!(browser.evaluate(are_dark), json!([is_dark, !is_dark]), "{media}");
    }
}

#[test]
#[ignore = "needs Chromium; see scripts/server-tests"]
fn an_explanations_page_has_its_numbers_and_keeps_paths_as_text() {
    let (sandbox, _) = explain::with_log();
    let found = sandbox.run("footprint explain --input log.csv --output out --json").json();
    let mut browser = Chromium::open(&sandbox, "out/report.html", 400);
    let cells = browser.texts("td");
    assert!(cells.iter().any(|cell| cell == "/<b>img/"));
    let row = cells.iter().position(|cell| cell == "Expired").unwrap();
    assert_eq!(cells[row + 1].replace(',', ""), found["causes"]["expired"]["requests"].to_string());
    assert_eq!(browser.evaluate("document.documentElement.scrollWidth <= innerWidth"), json!(true));
}
