//! Progress as a bar on a terminal's stderr.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::locked;
use crate::progress::Progress;

#[derive(Default)]
struct Bar(Mutex<Option<ProgressBar>>);

pub fn bar() -> Arc<dyn Progress> {
    Arc::new(Bar::default())
}

impl Progress for Bar {
    fn start(&self, stage: &str, total: u64) {
        let template = if total == 0 { "{msg} {spinner}" } else { "{msg:<22} [{bar:30}] {percent:>3}%, {eta} left" };
        let style = ProgressStyle::with_template(template).expect("valid").progress_chars("=> ");
        let bar = ProgressBar::new(total)
            .with_style(style)
            .with_message(stage.to_owned())
            .with_finish(ProgressFinish::AndClear);
        self.finish();
        if !bar.is_hidden() {
            bar.enable_steady_tick(Duration::from_millis(100));
            *locked(&self.0) = Some(bar);
        }
    }

    fn advance(&self, steps: u64) {
        locked(&self.0).iter().for_each(|bar| bar.inc(steps));
    }

    fn pause(&self, work: &mut dyn FnMut()) {
        let bar = locked(&self.0).clone();
        bar.unwrap_or_else(ProgressBar::hidden).suspend(work);
    }

    fn finish(&self) {
        *locked(&self.0) = None;
    }
}
