//! The MCP server: arguments in, the command line's JSON out.

mod answers;
mod size;
mod tools;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rmcp::model::*;
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};

use crate::error::{Error, Result, panic_message};
use crate::index::Index;
use crate::locked;
use crate::progress::Progress;
use crate::project::Project;

const HEARTBEAT: Duration = Duration::from_millis(500);
const INSTRUCTIONS: &str = "A graph of this project's Python and JS/TS code that is always current. Paths count from the project's root. \
    To test code: test_gaps, then test_generate, or write a test from the code_context of a symbol and judge them with test_verify.";

struct Server {
    index: Arc<Index>,
    stage: Arc<Stage>,
}

/// What long work is at: its name, and its steps done and in all.
#[derive(Default)]
struct Stage(Mutex<(String, u64, u64)>);

/// Serves the project on standard input and output, until the client leaves.
pub fn serve(project: Project) -> Result<()> {
    let stage = Arc::new(Stage::default());
    let index = Arc::new(Index::open(project)?.with_progress(stage.clone()).kept_warm()?);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().map_err(Error::internal)?;
    let served = runtime.block_on(async {
        let server = Server { index, stage }.serve(rmcp::transport::stdio()).await;
        server
            .map_err(|cause| Error::Input(format!("no MCP client began a session: {cause}")))?
            .waiting()
            .await
            .map(drop)
            .map_err(Error::internal)
    });
    runtime.shutdown_background();
    served
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        let about = Implementation::new("aqe", env!("CARGO_PKG_VERSION"));
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(about)
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(tools::all()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        if !tools::exists(&request.name) {
            return Err(ErrorData::invalid_params(format!("there is no tool {}", request.name), None));
        }
        let (index, stage, cancel) = (self.index.clone(), self.stage.clone(), Arc::new(AtomicBool::new(false)));
        let call = answers::Call { index, progress: stage, cancel: cancel.clone() };
        let answer = move || call.answer(&request.name, request.arguments.unwrap_or_default().into());
        let guarded = || {
            catch_unwind(AssertUnwindSafe(answer)).unwrap_or_else(|panic| Err(Error::internal(panic_message(&*panic))))
        };
        let (mut work, mut beats) = (tokio::task::spawn_blocking(guarded), 0.0);
        let answered = loop {
            match tokio::time::timeout(HEARTBEAT, &mut work).await {
                Ok(done) => break done.map_err(Error::internal).flatten(),
                Err(_) if context.ct.is_cancelled() => cancel.store(true, Ordering::Relaxed),
                Err(_) => {
                    beats += 1.0;
                    if let Some(token) = context.meta.get_progress_token() {
                        _ = context
                            .peer
                            .notify_progress(
                                ProgressNotificationParam::new(token, beats).with_message(self.stage.describe()),
                            )
                            .await;
                    }
                }
            }
        };
        Ok(answered
            .map_or_else(
                |error| CallToolResult::error(vec![ContentBlock::text(size::bounded_text(error.to_string()))]),
                |json| CallToolResult::structured(size::bounded(json)),
            )
            .into())
    }
}

impl Stage {
    fn describe(&self) -> String {
        match &*locked(&self.0) {
            (name, 0, 0) => name.clone(),
            (name, done, 0) => format!("{name}: {done}"),
            (name, done, total) => format!("{name}: {done} of {total}"),
        }
    }
}

impl Progress for Stage {
    fn start(&self, stage: &str, total: u64) {
        *locked(&self.0) = (stage.into(), 0, total);
    }

    fn advance(&self, steps: u64) {
        locked(&self.0).1 += steps;
    }
}
