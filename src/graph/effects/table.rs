//! The one list of library calls and their effects, for the graph and for the guards of both probes.

use super::Effect;

/// The graph knows all names of a row. For it, a name covers everything below it.
pub struct Row {
    pub effect: Effect,
    /// Python's audit events, which the guard refuses whoever raises them.
    pub python_refused: &'static str,
    /// Functions that do no harm, but that a test must replace where the project's code calls them.
    /// Each is `module.function`, of the standard library: the guard imports them all.
    pub python_patched: &'static str,
    /// The same two for Node, as `module#name`, or `#name` for a global.
    pub node_refused: &'static str,
    pub node_patched: &'static str,
    /// What the guards see through a lower call, or handle in a way of their own.
    pub unguarded: &'static str,
}

const NONE: Row = Row {
    effect: Effect::Process,
    python_refused: "",
    python_patched: "",
    node_refused: "",
    node_patched: "",
    unguarded: "",
};

pub const ROWS: [Row; 9] = [
    Row {
        effect: Effect::Process,
        python_refused: "subprocess.Popen os.system os.exec os.spawn os.posix_spawn os.fork os.forkpty os.kill \
            os.killpg signal.pthread_kill webbrowser.open pty.spawn",
        python_patched: "os._exit os.abort",
        node_refused: "child_process#exec child_process#execFile child_process#execFileSync child_process#execSync \
            child_process#fork child_process#spawn child_process#spawnSync worker_threads#Worker \
            #process.kill",
        node_patched: "#process.exit #process.abort",
        unguarded: "subprocess multiprocessing pexpect psutil sh webbrowser pty os.popen os.execv os.execve \
            os.execvp os.execl os.execlp os.spawnv os.spawnl os.startfile asyncio.create_subprocess_exec \
            asyncio.create_subprocess_shell concurrent.futures.ProcessPoolExecutor child_process execa \
            cross-spawn cluster worker_threads Bun.spawn Bun.spawnSync",
    },
    Row {
        effect: Effect::Network,
        python_refused: "socket.connect socket.bind socket.sendto socket.getaddrinfo socket.gethostbyname \
            socket.gethostbyaddr socket.getnameinfo syslog.syslog",
        node_refused: "http#get http#request https#get https#request http2#connect net#connect net#createConnection \
            tls#connect dgram#createSocket dns#lookup dns#resolve net#Socket.prototype.connect \
            net#Server.prototype.listen #fetch",
        unguarded: "socket.socket socket.create_connection urllib.request urllib3 http.client requests httpx \
            aiohttp smtplib ftplib imaplib poplib xmlrpc.client paramiko boto3 websockets \
            asyncio.open_connection asyncio.start_server django.core.mail.send_mail globalThis.fetch \
            window.fetch node-fetch axios got undici superagent XMLHttpRequest WebSocket ws dns dgram",
        ..NONE
    },
    Row {
        effect: Effect::Database,
        unguarded: "sqlite3.connect psycopg psycopg2 pymysql MySQLdb asyncpg pymongo redis shelve.open dbm.open \
            sqlalchemy.create_engine sqlalchemy.orm.Session django.db.connection django.db.connections \
            pg mysql mysql2 mongodb mongoose ioredis better-sqlite3 bun:sqlite knex @prisma/client",
        ..NONE
    },
    Row {
        effect: Effect::Files,
        unguarded: "open io.open codecs.open gzip.open tarfile.open zipfile.ZipFile glob.glob glob.iglob shutil \
            tempfile os.open os.remove os.unlink os.rename os.replace os.mkdir os.makedirs os.rmdir \
            os.listdir os.scandir os.walk os.stat os.chmod os.chown os.symlink os.readlink os.access \
            os.chdir os.utime os.path.exists os.path.isfile os.path.isdir os.path.islink os.path.getsize \
            os.path.getmtime fs fs/promises fs-extra graceful-fs Bun.file Bun.write",
        ..NONE
    },
    Row {
        effect: Effect::Stdin,
        python_refused: "builtins.input builtins.breakpoint",
        python_patched: "getpass.getpass",
        node_patched: "readline#createInterface #process.stdin.on #process.stdin.read",
        unguarded: "input sys.stdin fileinput readline process.stdin",
        ..NONE
    },
    Row {
        effect: Effect::Sleep,
        python_patched: "time.sleep asyncio.sleep signal.alarm signal.pause",
        unguarded: "setTimeout setInterval timers/promises",
        ..NONE
    },
    Row {
        effect: Effect::Clock,
        python_patched: "time.time time.time_ns time.monotonic time.perf_counter time.process_time time.localtime \
            time.gmtime time.ctime time.asctime time.strftime",
        node_patched: "#performance.now #process.uptime",
        unguarded: "datetime.datetime.now datetime.datetime.utcnow datetime.datetime.today datetime.date.today \
            django.utils.timezone.now Date Date.now process.hrtime",
        ..NONE
    },
    Row {
        effect: Effect::Randomness,
        python_patched: "uuid.uuid1 uuid.uuid4 os.urandom secrets.token_hex secrets.token_bytes secrets.token_urlsafe",
        node_patched: "crypto#randomUUID crypto#randomBytes crypto#randomInt #crypto.randomUUID",
        unguarded: "random secrets numpy.random Math.random crypto.getRandomValues uuid.v4 nanoid",
        ..NONE
    },
    Row {
        effect: Effect::Environment,
        python_patched: "shutil.which shutil.get_terminal_size shutil.disk_usage os.get_terminal_size os.getpid \
            os.getppid os.getuid os.geteuid os.getlogin os.cpu_count os.isatty os.uname getpass.getuser \
            socket.gethostname platform.system platform.machine platform.node platform.platform \
            platform.release platform.python_version os.sched_getaffinity os.process_cpu_count \
            multiprocessing.cpu_count ssl.create_default_context locale.getlocale \
            locale.getdefaultlocale locale.getpreferredencoding locale.getencoding locale.localeconv \
            locale.setlocale os.putenv",
        node_patched: "os#hostname os#platform os#arch os#cpus os#availableParallelism os#userInfo os#release \
            os#totalmem os#freemem",
        unguarded: "os.environ os.getenv os.getcwd os.path.expanduser platform pathlib.Path.home \
            pathlib.Path.cwd process.env process.cwd os.homedir os.tmpdir",
        ..NONE
    },
];

/// Calls that print, or change the test's own process. They reach nothing outside it, so the graph leaves them out.
pub const DISTURBANCES: [Row; 2] = [
    Row {
        effect: Effect::Process,
        python_patched: "os.umask signal.signal signal.setitimer atexit.register os.nice resource.setrlimit \
            sys.settrace sys.addaudithook time.tzset mimetypes.add_type codecs.register \
            csv.register_dialect",
        node_patched: "#process.emitWarning #process.stdout.write #process.stderr.write",
        ..NONE
    },
    Row {
        effect: Effect::Environment,
        node_patched: "#console.log #console.info #console.warn #console.error #console.debug",
        ..NONE
    },
];

/// Parts of what a shorter name covers that have no effect.
pub const HARMLESS: &str = "subprocess.CalledProcessError subprocess.TimeoutExpired subprocess.CompletedProcess subprocess.list2cmdline \
         urllib.request.Request urllib.request.pathname2url urllib3.util requests.Request requests.Response requests.utils \
         requests.exceptions httpx.URL httpx.Timeout httpx.Request httpx.Response random.Random secrets.compare_digest \
         Date.parse Date.UTC";

impl Row {
    pub fn dotted_names(&self) -> impl Iterator<Item = String> {
        let lists = [self.python_refused, self.python_patched, self.node_refused, self.node_patched, self.unguarded];
        lists.into_iter().flat_map(str::split_whitespace).map(|name| name.trim_start_matches('#').replace('#', "."))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::graph::effects::effect_of;

    #[test]
    fn the_graph_and_the_guards_agree_on_every_name() {
        for row in &ROWS {
            row.dotted_names().for_each(|name| assert_eq!(effect_of(&name), Some(row.effect), "{name}"));
        }
        DISTURBANCES.iter().flat_map(Row::dotted_names).for_each(|name| assert_eq!(effect_of(&name), None, "{name}"));
    }
}
