//! Holds `docs/settings.md` to the code.

use expweaver_config::{Settings, preset_names};

use crate::fixture::*;

const PAGE: &str = include_str!("../../../../docs/settings.md");

/// The key and default of each row in the table of every setting.
fn documented() -> Vec<(&'static str, &'static str)> {
    let (_, table) = PAGE.split_once("## Every setting").unwrap();
    table
        .lines()
        .filter(|line| line.starts_with("| `"))
        .map(|row| {
            let cells: Vec<_> = row.split('|').map(|cell| cell.trim().trim_matches('`')).collect();
            (cells[1], cells[2])
        })
        .collect()
}

#[test]
fn the_table_lists_every_setting_once_and_in_order() {
    let listed: Vec<_> = documented().into_iter().map(|(key, _)| key).collect();
    let declared: Vec<_> = defaults().into_iter().map(|(key, _)| key).collect();
    assert_eq!(listed, declared);
}

#[test]
fn the_table_gives_every_default() {
    for (key, default) in documented() {
        let value = if default == "unset" { "" } else { default };
        assert!(!default.is_empty(), "{key} has no default");
        let settings = with_overrides(&[&format!("{key}={value}")]).unwrap();
        assert_eq!(settings, Settings::default(), "{key} is not {default}");
    }
}

#[test]
fn the_page_describes_every_preset() {
    for name in preset_names() {
        assert!(PAGE.contains(&format!("| `{name}` |")), "{name} is missing");
    }
}
