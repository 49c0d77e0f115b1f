//! The report in a real browser.

use serde_json::json;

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
    sandbox.ok("footprint compute --input log --output run --split-by map; footprint report run --output page.html");

    let (mut browser, url) =
        (Chromium::start(&sandbox), format!("file://{}", sandbox.path("page.html").display()));
    browser.call(
        "Emulation.setDeviceMetricsOverride",
        json!({"width": 400, "height": 800, "deviceScaleFactor": 1, "mobile": false}),
    );
    browser.call("Page.navigate", json!({"url": url}));
    eventually("the charts are drawn", || {
        (browser.evaluate("document.body?.classList.contains('drawn')") == true).then_some(())
    });
    let texts = |browser: &mut Chromium, selector: &str| {
        browser.evaluate(&format!(
            "[...document.querySelectorAll('{selector}')].map(node => node.textContent)"
        ))
    };
    for selector in ["td", ".legendtext"] {
        let shown = texts(&mut browser, selector);
        assert!(
            names.iter().all(|name| shown.as_array().unwrap().contains(&json!(name))),
            "{selector}"
        );
    }
    assert_eq!(browser.evaluate("[document.scripts.length, document.images.length, document.documentElement.scrollWidth <= innerWidth]"), json!([2, 0, true]));
    assert!(
        browser
            .evaluate("document.body.innerText")
            .as_str()
            .unwrap()
            .contains("2023-11-14 22:15 to 2023-11-15 00:40 UTC")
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
        let hover =
            eventually("a value shows", || texts(&mut browser, ".hovertext").get(0).cloned());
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
