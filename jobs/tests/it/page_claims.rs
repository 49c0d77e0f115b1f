//! What a page says, against the JSON of the same question, on messy logs and in a real browser.

use itertools::Itertools;
use serde_json::{Value, json};

use crate::browser::{assert_shows, assert_shows_design};
use crate::designs::number;
use crate::explain;
use crate::support::Sandbox;
use crate::support::chromium::Chromium;
use crate::support::messy::{self, DAY, Log};

const PRICES: &str = "currency = 'EUR'\nedge_storage = 90000\nparent_storage = 20000\norigin_transfer = 9\norigin_requests = 40";
const MACHINES: &str = "[[machine]]\nname = 'small'\nmonthly = 0.5\ndisk = '10MB'\n[[machine]]\nname = 'large'\nmonthly = 1.5\ndisk = '50MB'";

fn with_messy_log() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("log.csv", Log::messy(1).csv(|_| true));
    sandbox.write("prices.toml", PRICES);
    sandbox.write("machines.toml", MACHINES);
    sandbox
}

fn compute(sandbox: &Sandbox, flags: &str) {
    sandbox.ok(&format!("footprint compute --input log.csv {} --overwrite {flags}", messy::FLAGS));
}

fn plan(sandbox: &Sandbox, flags: &str) -> Value {
    let plan =
        "footprint plan --input log.csv --split-by site --prices prices.toml --overwrite --json";
    sandbox.run(&format!("{plan} {} {flags}", messy::FLAGS)).json()
}

/// The last row of `size`, which is the fleet's if there is one, in the long run.
fn steady(sandbox: &Sandbox, question: &str) -> Value {
    let rows = sandbox.run(&format!("footprint size {question} --json")).json();
    rows.as_array().unwrap().last().unwrap()["steady"].clone()
}

/// It also checks what holds for every page: that a director can read it, on any screen.
fn open(sandbox: &Sandbox, page: &str) -> Chromium {
    let mut browser = Chromium::open(sandbox, page, 1280);
    let script = "[...document.querySelectorAll('main > :not(details)')].map(part => part.innerText).join(' ')";
    let text = browser.evaluate(script).as_str().unwrap().to_owned();
    for jargon in [" --", "descriptor", "footprint plan", "undefined", "NaN"] {
        assert!(!text.contains(jargon), "{jargon} is in:\n{text}");
    }
    assert!(!sandbox.read(page).contains(sandbox.path("").to_str().unwrap()));
    let links = "[...document.querySelectorAll('nav a')].map(link => document.querySelector(link.hash).querySelector('h2')?.textContent)";
    let titles = browser.texts("main > section h2");
    assert_eq!(browser.evaluate(links).as_array().unwrap()[..titles.len()], titles);
    for width in [390, 600, 769, 900, 1024, 1280] {
        let screen =
            json!({"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": false});
        browser.call("Emulation.setDeviceMetricsOverride", screen);
        // Charts take a moment to follow.
        browser.wait_until(&format!(
            "innerWidth == {width} && document.documentElement.scrollWidth <= innerWidth"
        ));
    }
    browser
}

#[track_caller]
fn after<'a>(text: &'a str, phrase: &str) -> &'a str {
    text.split_once(phrase).unwrap_or_else(|| panic!("{phrase:?} is not in {text:?}")).1
}

/// The text starts with the answer's hit ratio, and then has its interval if and only if there is one.
#[track_caller]
fn assert_shows_hit_ratio(text: &str, answer: &Value) {
    assert_shows(text, number(&answer["hit_ratio"]));
    let rest = after(text, "%");
    let Some(ends) = answer["hit_ratio_interval"].as_array() else {
        return assert!(!rest.starts_with(" ("), "{text}");
    };
    assert_shows(after(rest, " ("), 100.0 * number(&ends[0]));
    assert_shows(after(rest, " to "), 100.0 * number(&ends[1]));
}

fn hedge(answer: &Value) -> &'static str {
    match answer["basis"].as_str().unwrap() {
        "exact" | "simulated" => "",
        "interpolated" => "about ",
        "lower_bound" => "at least ",
        "rough" => "very roughly ",
        "forecast" => "a forecast ",
        _ => "an estimated ",
    }
}

/// Gives each stop's cards and its verdict, as the slider shows them.
fn stops(browser: &mut Chromium) -> Vec<(Vec<String>, String)> {
    let count = browser.texts(".marks > span").len();
    assert!((2..=5).contains(&browser.texts(".marks span span").len()));
    let stop = |index: usize| {
        browser.evaluate(&format!(
            "{{ const input = document.querySelector('.slider input'); input.value = {index}; input.dispatchEvent(new Event('input')) }}"
        ));
        (browser.texts(".slider .value"), browser.texts(".verdict").concat())
    };
    (0..count).map(stop).collect()
}

#[test]
#[ignore = "needs Chromium; see scripts/server-tests"]
fn a_runs_headline_cards_and_stops_keep_their_basis_interval_and_period() {
    let sandbox = with_messy_log();
    let mut bases = Vec::new();
    for (flags, scope, target) in [
        ("--prewarm 1d", "", 37.87),
        ("--split-by site", "--no-forecast", 40.0),
        ("--split-by site --sample 2", "--no-forecast", 40.0),
        ("--split-by site", "", 85.0),
    ] {
        compute(&sandbox, &format!("--output run {flags}"));
        let question = format!("run {scope} --hit-ratio {target}%");
        sandbox.ok(&format!("footprint report {question} --output page.html"));
        let answer = steady(&sandbox, &question);
        let mut browser = open(&sandbox, "page.html");
        let headline = browser.texts("h1").concat();
        assert_shows(headline.trim_start_matches("A cache of "), number(&answer["cache_bytes"]));
        assert_shows_hit_ratio(after(&headline, &format!(" serves {}", hedge(&answer))), &answer);
        sandbox.ok(&format!("footprint size {question} | head -n 1")).says(&[&headline]);

        let [values, about] =
            [".value", ".value + dd"].map(|part| browser.texts(&format!("#part-1 {part}")));
        assert_shows_hit_ratio(&values[1], &answer);
        assert_shows(&values[2], number(&answer["origin_peak_bits_per_second"]));
        assert_eq!(values[2].starts_with('~'), answer["origin_load_exact"] == false);
        assert_shows(
            after(&about[2], "The busiest "),
            number(&answer["origin_period_seconds"]) / 60.0,
        );
        assert_eq!(about[2].contains("longer periods"), answer["origin_load_smoothed"] == true);
        assert_eq!(
            values[4] == "Exact for these logs",
            answer["exact"] == true && answer["origin_load_exact"] == true
        );

        let percent =
            |cards: &[String]| cards[1].split('%').next().unwrap().parse::<f64>().unwrap();
        let stops = stops(&mut browser);
        assert!(stops.iter().map(|(cards, _)| percent(cards)).is_sorted(), "{stops:?}");
        for (cards, verdict) in stops.iter().filter(|(cards, _)| percent(cards) != target) {
            assert_eq!(verdict.contains("misses the target"), percent(cards) < target, "{cards:?}");
        }
        assert_eq!(stops.iter().filter(|(_, verdict)| verdict.contains("headline")).count(), 1);
        bases.push(answer["basis"].as_str().unwrap().to_owned());
    }
    assert!(
        ["exact", "sampled", "forecast"].iter().all(|basis| bases.contains(&(*basis).into())),
        "{bases:?}"
    );
}

#[test]
#[ignore = "needs Chromium; see scripts/server-tests"]
fn a_plan_of_machines_gives_its_saving_its_prices_and_each_stops_verdict() {
    let sandbox = with_messy_log();
    let flags =
        "--machines machines.toml --today 4xlarge --growth 50% --hit-ratio 80% --output plan";
    let plan = plan(&sandbox, flags);
    sandbox.ok("footprint report plan --title 'Caches for <next> year' --output page.html");
    let mut browser = open(&sandbox, "page.html");
    assert_eq!(
        [browser.texts(".title"), browser.texts("title")[..1].into()],
        [["Caches for <next> year"]; 2]
    );
    let headline = browser.texts("h1").concat();
    assert_shows(after(&headline, "costs about "), number(&plan["monthly_cost"]));
    let saving = number(&plan["today"]["monthly_cost"]) - number(&plan["monthly_cost"]);
    assert_shows(after(&headline, "which is about "), saving);
    assert!(saving > 0.0 && headline.contains(" EUR a month"));
    assert!(headline.ends_with("less than today's caches would cost at that traffic."));
    assert_shows_hit_ratio(
        after(&browser.texts("#part-1 > p")[0], "It keeps an estimated "),
        &plan,
    );
    let sureness = browser.texts("#part-1 .facts div:last-child").concat();
    assert!(sureness.contains("growth") && !sureness.contains("xact"), "{sureness}");
    assert_eq!(browser.texts("td[data-label^=Price]:not(:empty)"), ["9", "40"]);
    assert_eq!(browser.texts("td[data-label=Per]:not(:empty)"), ["GB", "million"]);
    assert!(!browser.texts("h2").contains(&"Cache models".into()));

    let designs = plan["scaled"].as_array().unwrap();
    for ((cards, verdict), design) in stops(&mut browser).iter().zip_eq(designs) {
        assert_shows_design(cards, design);
        assert_eq!(verdict.contains("misses the target of 80.0%"), design["meets_goal"] == false);
    }
    assert!(designs.iter().any(|design| design["meets_goal"] == false));
}

#[test]
#[ignore = "needs Chromium; see scripts/server-tests"]
fn two_plans_are_compared_by_their_designs_and_costs() {
    let sandbox = with_messy_log();
    let old = plan(&sandbox, "--output old");
    let budget = 1.2 * number(&old["monthly_cost"]);
    let new = plan(&sandbox, &format!("--output new --edge sieve --budget {budget}"));
    sandbox.ok("footprint report new old --output page.html");
    let mut browser = open(&sandbox, "page.html");
    for (row, plan) in browser.texts("#part-2 td").chunks(8).zip_eq([&new, &old]) {
        assert_shows_hit_ratio(&row[3], plan);
        assert_shows(&row[7], number(&plan["monthly_cost"]));
    }
    let extra = number(&new["monthly_cost"]) - number(&old["monthly_cost"]);
    assert_shows(after(&browser.texts("#part-2 > p")[0], "“new” costs about "), extra);
    for row in browser.texts("#part-3 tbody td").chunks(3) {
        for (cell, plan) in row[1..].iter().zip([&new, &old]) {
            assert_shows(cell, number(plan["edges"].get(&row[0]).unwrap_or(&plan["parent_bytes"])));
        }
    }
    assert!(stops(&mut browser).last().unwrap().1.contains("over the budget"));
}

#[test]
#[ignore = "needs Chromium; see scripts/server-tests"]
fn a_folder_of_nights_shows_drift_and_runs_of_one_time_show_their_models() {
    let sandbox = Sandbox::new();
    let log = Log::of_days(2, 3);
    // Their names are not in the order of their days.
    let nights = ["monday", "tuesday", "day-three"];
    for (day, night) in (0..).zip(nights) {
        sandbox.write("log.csv", log.csv(|line| (line.second() - log.start) / DAY == day));
        compute(&sandbox, &format!("--output nights/{night}"));
    }
    sandbox.ok("footprint report nights --hit-ratio 40% --output page.html");
    let mut browser = open(&sandbox, "page.html");
    let latest = steady(&sandbox, "nights/day-three --hit-ratio 40%");
    assert_shows(after(&browser.texts("h1")[0], "A cache of "), number(&latest["cache_bytes"]));
    for (row, night) in browser.texts("#part-2 td").chunks(8).zip_eq(nights.iter().rev()) {
        assert_eq!(&row[0], night);
        assert_shows_hit_ratio(
            &row[4],
            &steady(&sandbox, &format!("nights/{night} --at {}", latest["cache_bytes"])),
        );
        assert_shows(
            &row[6],
            number(&steady(&sandbox, &format!("nights/{night} --hit-ratio 40%"))["cache_bytes"]),
        );
    }
    drop(browser);

    compute(&sandbox, "--output other --cache fifo");
    sandbox.ok("footprint report other nights/day-three --output page.html");
    let mut browser = open(&sandbox, "page.html");
    assert_eq!(browser.texts("#part-2 td[data-label=Model]"), ["fifo", "lru"]);
}

#[test]
#[ignore = "needs Chromium; see scripts/server-tests"]
fn a_night_that_began_empty_is_not_compared_with_whole_days() {
    let sandbox = Sandbox::new();
    sandbox.ok("footprint generate --output logs --requests 20000 --span 5d");
    for day in [1, 2, 3, 5] {
        sandbox.ok(&format!(
            "footprint compute --input logs --date 2024-01-0{day} --start-time {{date}} --end-time {{date+1}} \
             --output nights/{{date}} --keep-requests --warm-from nights/{{date-1}} --allow-cold-start"
        ));
    }
    sandbox.ok("footprint report nights --hit-ratio 30% --output page.html");
    let mut browser = open(&sandbox, "page.html");
    let runs = browser.texts("#part-2 td:first-child");
    let are_marked = runs.iter().map(|run| run.contains("(only 12.0 h)")).collect_vec();
    assert_eq!(are_marked, [true, false, false, true], "{runs:?}");
    let change = &browser.texts("#part-2 > p")[1];
    assert!(change.contains("“2024-01-02”") && !change.contains("“2024-01-05”"), "{change}");
    assert!(browser.texts("h1")[0].contains("That rests on only 12.0 h"));
}

#[test]
#[ignore = "needs Chromium; see scripts/server-tests"]
fn in_a_fleets_drift_each_cache_keeps_its_size() {
    let sandbox = Sandbox::new();
    // Each night one site goes round 100 objects, and the other round 10. Then they swap.
    for (day, objects) in [(0, [100, 10]), (1, [10, 100])] {
        let lines = (0..4000).map(|line| {
            let (time, site) = (1_700_006_400 + day * DAY + 20 * line, line as usize % 2);
            format!("{time},/{},1048576,{}\n", line / 2 % objects[site], ["east", "west"][site])
        });
        sandbox.write("log.csv", "time,url,size,site\n".to_owned() + &lines.collect::<String>());
        sandbox.ok(&format!(
            "footprint compute --input log.csv --split-by site --output nights/{day}"
        ));
    }
    sandbox.ok("footprint report nights --hit-ratio 99% --no-forecast --output page.html");
    let mut browser = open(&sandbox, "page.html");
    let ratios = browser.texts("#part-2 td[data-label^=Hit]");
    assert_eq!(ratios, ["100.0%", "50.0%"]);
    assert!(!browser.texts("#part-2")[0].contains("different settings"));
    drop(browser);

    sandbox.ok(
        "footprint compute --input log.csv --split-by site --where \"site = 'east'\" --output east",
    );
    let notes = sandbox.ok("footprint report east nights/0 --output -");
    notes.says(&["They differ in --where.", "lack 1 cache that others have, such as “west”"]);
    sandbox
        .run("footprint report 'nights/*/stdtime.e*' --output -")
        .fails(1, &["only some of this run"]);

    sandbox.ok("footprint compute --input log.csv --output pooled");
    sandbox.ok("footprint report pooled nights/0 --output page.html");
    assert_eq!(open(&sandbox, "page.html").texts("#part-2 h2"), ["Runs side by side"]);
}

#[test]
#[ignore = "needs Chromium; see scripts/server-tests"]
fn a_page_of_mixes_says_which_one_it_is_about() {
    let sandbox = with_messy_log();
    compute(
        &sandbox,
        "--output classes --split-by \"CASE WHEN url LIKE '%1' THEN 'one' ELSE 'rest' END\"",
    );
    sandbox.write("configs/grown", "one add 1 3/1\nrest add 1\n");
    sandbox.write("configs/same", "one add 1\nrest add 1\n");
    sandbox.ok("footprint mix --input classes --config configs --output mixes --durations as-is");
    sandbox.ok("footprint report mixes --hit-ratio 30% --output page.html");
    let mut browser = open(&sandbox, "page.html");
    let headline = browser.texts("h1").concat();
    let [grown, same] = ["grown", "same"]
        .map(|mix| steady(&sandbox, &format!("mixes/stdtime.{mix} --hit-ratio 30%")));
    assert_shows(after(&headline, "The mix grown: A cache of "), number(&grown["cache_bytes"]));
    assert_shows_hit_ratio(after(&headline, &format!(" serves {}", hedge(&grown))), &grown);
    let paragraphs = browser.texts("section > p").join("\n");
    assert_shows(
        after(&paragraphs, "same changes nothing. To serve 30.0% of requests, it needs about "),
        number(&same["cache_bytes"]),
    );
    drop(browser);

    sandbox.ok("footprint report 'mixes/stdtime.sa*' --hit-ratio 30% --output page.html");
    let headline = open(&sandbox, "page.html").texts("h1").concat();
    assert_shows(after(&headline, "The mix same: A cache of "), number(&same["cache_bytes"]));
}

#[test]
#[ignore = "needs Chromium; see scripts/server-tests"]
fn an_explanation_has_its_figures_in_its_currency() {
    let (sandbox, _) = explain::with_log();
    sandbox.write("prices.toml", PRICES);
    let found = sandbox
        .run("footprint explain --input log.csv --prices prices.toml --output out --json")
        .json();
    let mut browser = open(&sandbox, "out/report.html");
    assert_shows(after(&browser.texts("h1")[0], "The cache kept "), number(&found["hit_ratio"]));
    let cost = browser.texts("#part-1 .value").pop().unwrap();
    assert_shows(&cost, number(&found["monthly_cost"]));
    assert!(cost.ends_with(" EUR"), "{cost}");
}
