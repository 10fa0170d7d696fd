//! The report for people.

use std::time::Duration;

use halo_runtime::effect::Usage;
use halo_runtime::files;
use halo_runtime::health::{Figures, Outcomes, Query, Report, Rise, Step, Tally, Totals, Trend};

use crate::console;
use crate::display::format::{dollars, duration, table, usage};

const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

fn percent(rate: f64) -> String {
    format!("{:.1}%", rate * 100.0)
}

fn share(count: u64, rate: f64) -> String {
    if count == 0 { "0".into() } else { format!("{count} ({})", percent(rate)) }
}

fn counted(tally: &Tally) -> String {
    tally
        .iter()
        .filter(|(_, count)| **count > 0)
        .map(|(name, count)| format!("{count} {name}"))
        .collect::<Vec<_>>()
        .join(", ")
}

pub fn render(report: &Report, query: &Query) -> String {
    let Report { totals, steps, models, transforms, recommendations, trend } = report;
    let period = query.since_hours.map(|hours| format!(" in the last {hours} h")).unwrap_or_default();
    if totals.runs == 0 && totals.figures.calls + totals.figures.replies == 0 {
        return format!("No runs are stored{period}, so there is nothing to report.\n");
    }
    let mut sections = vec![overview(totals, &period)];
    if totals.figures.calls + totals.figures.replies == 0 {
        let is_filtered = query.step.is_some() || query.model.is_some();
        sections
            .push(if is_filtered { "No call fits --step and --model.\n" } else { "They called no model.\n" }.into());
        return sections.join("\n");
    }
    let is_one_file = steps.iter().all(|step| step.file == steps[0].file);
    let name = |Step { step, file, .. }: &Step| {
        if is_one_file { step.clone() } else { format!("{step} in {}", files::shown(file)) }
    };
    let names: Vec<_> = steps.iter().map(name).collect();
    sections.push(breakdown("STEP", names.iter().zip(steps.iter().map(|step| &step.figures))));
    sections.push(breakdown("MODEL", models.iter().map(|model| (&model.model, &model.figures))));
    if !transforms.is_empty() {
        let rows = transforms.iter().map(|each| [each.transform.clone(), share(each.count, each.rate)]);
        sections.push(table(["TRANSFORM", "REPLIES"], rows));
    }
    sections.push(over_time(trend));
    let advice = recommendations.iter().map(|advice| {
        let place = if advice.rule.starts_with('@') { "before its agent" } else { "in a policy that it requires" };
        format!(
            "  `{}` in {}: write `{}` {place}\n    {}\n",
            advice.step,
            files::shown(&advice.file),
            advice.rule,
            advice.reason
        )
    });
    sections.push(match advice.collect::<String>() {
        none if none.is_empty() => "No recommendations.\n".into(),
        advice => format!("Recommendations\n{advice}"),
    });
    console::printable(&sections.join("\n")).into()
}

fn overview(
    Totals { runs, completed, failed, halted, failure_rate, errors, figures }: &Totals,
    period: &str,
) -> String {
    let runs = console::count(*runs as usize, "run");
    let mut text =
        format!("{runs}{period}: {completed} completed, {} failed, {halted} halted\n", share(*failed, *failure_rate));
    let mut line = |label: &str, what: String| text.extend((!what.is_empty()).then(|| format!("  {label:12}{what}\n")));
    line("errors", counted(errors));
    if figures.calls + figures.replies > 0 {
        let Figures { calls, replies, input_tokens, output_tokens, cost, .. } = *figures;
        line("calls", format!("{calls}; {}", usage(Usage { input_tokens, output_tokens, cost })));
        if figures.unpriced > 0 {
            line("unpriced", format!("{} of the replies, which the cost leaves out", figures.unpriced));
        }
        line("faults", counted(&figures.fault_errors));
        let (rejected, faults) =
            (share(figures.rejections, figures.rejection_rate), share(figures.faults, figures.fault_rate));
        line("replies", format!("{replies}; {rejected} rejected, {faults} lost to faults"));
        line(
            "coercions",
            format!("{}; {} beyond repair", share(figures.coercions, figures.coercion_rate), figures.coercion_failures),
        );
        line("stages", counted(&figures.stages));
    }
    let outcomes = |outcomes: &Outcomes, good: &str| match outcomes.total() {
        0 => String::new(),
        _ => format!("{} ({} {good})", counted(&outcomes.counts), percent(outcomes.rate)),
    };
    line("structured", outcomes(&figures.structured, "applied"));
    line("grammar", outcomes(&figures.grammar, "pass"));
    line("precheck", outcomes(&figures.precheck, "pass"));
    line("consensus", outcomes(&figures.consensus, "pass"));
    text
}

fn breakdown<'a>(title: &str, rows: impl Iterator<Item = (&'a String, &'a Figures)>) -> String {
    let row = |(name, figures): (&String, &Figures)| {
        [
            name.clone(),
            figures.calls.to_string(),
            share(figures.coercions, figures.coercion_rate),
            share(figures.rejections, figures.rejection_rate),
            share(figures.faults, figures.fault_rate),
            figures.cost.map(dollars).unwrap_or_default(),
            counted(&figures.stages),
        ]
    };
    table([title, "CALLS", "COERCIONS", "REJECTED", "FAULTS", "COST", "STAGES"], rows.map(row))
}

fn over_time(Trend { bucket_seconds, buckets, rising }: &Trend) -> String {
    let width = duration(Duration::from_secs(bucket_seconds.unsigned_abs()));
    let end = buckets.last().map_or("", |bucket| &bucket.end);
    let mut text = format!("Trend, in {} of {width} up to {end}\n", console::count(buckets.len(), "bucket"));
    let mut series = |label: &str, counts: Vec<u64>| {
        let most = counts.iter().max().copied().unwrap_or(0).max(1);
        let bars: String = counts.iter().map(|count| BARS[(count * 7).div_ceil(most) as usize]).collect();
        text += &format!("  {label:12}{bars}  {}\n", counts.iter().map(u64::to_string).collect::<Vec<_>>().join(" "));
    };
    series("replies", buckets.iter().map(|bucket| bucket.replies).collect());
    series("coercions", buckets.iter().map(|bucket| bucket.coercions).collect());
    series("rejected", buckets.iter().map(|bucket| bucket.rejections).collect());
    for (kind, rise) in [("step", &rising.step), ("model", &rising.model), ("stage", &rising.stage)] {
        text.extend(rise.as_ref().map(|Rise { name, earlier_rate, later_rate, .. }| {
            format!(
                "  fastest-rising {kind}: `{name}`, from {} to {} of replies\n",
                percent(*earlier_rate),
                percent(*later_rate)
            )
        }));
    }
    text
}
