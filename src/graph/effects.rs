//! Which calls into libraries reach the outside world.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Effect {
    Process,
    Network,
    Database,
    Files,
    Stdin,
    Sleep,
    Clock,
    Randomness,
    Environment,
}

impl Effect {
    /// Such as `network, files`.
    pub(crate) fn listed(effects: &[Self]) -> String {
        effects.iter().map(|it| format!("{it:?}").to_lowercase()).collect::<Vec<_>>().join(", ")
    }
}

/// A name covers everything below it. `None` exempts part of what a shorter name covers.
const NAMES: &[(Option<Effect>, &str)] = &[
    (
        Some(Effect::Process),
        "subprocess multiprocessing pexpect psutil sh webbrowser pty os.system os.popen os.fork os.kill os.killpg \
         os.execv os.execve os.execvp os.execl os.execlp os.spawnv os.spawnl os.posix_spawn os.startfile os._exit \
         asyncio.create_subprocess_exec asyncio.create_subprocess_shell concurrent.futures.ProcessPoolExecutor \
         child_process execa cross-spawn cluster worker_threads process.kill process.exit Bun.spawn Bun.spawnSync",
    ),
    (
        Some(Effect::Network),
        "socket.socket socket.create_connection socket.getaddrinfo socket.gethostbyname urllib.request urllib3 \
         http.client requests httpx aiohttp smtplib ftplib imaplib poplib xmlrpc.client paramiko boto3 websockets \
         asyncio.open_connection asyncio.start_server django.core.mail.send_mail \
         fetch globalThis.fetch window.fetch node-fetch axios got undici superagent XMLHttpRequest WebSocket ws \
         http.request http.get https.request https.get net.connect net.createConnection dns dgram",
    ),
    (
        Some(Effect::Database),
        "sqlite3.connect psycopg psycopg2 pymysql MySQLdb asyncpg pymongo redis shelve.open dbm.open \
         sqlalchemy.create_engine sqlalchemy.orm.Session django.db.connection django.db.connections \
         pg mysql mysql2 mongodb mongoose ioredis better-sqlite3 bun:sqlite knex @prisma/client",
    ),
    (
        Some(Effect::Files),
        "open io.open codecs.open gzip.open tarfile.open zipfile.ZipFile glob.glob glob.iglob shutil tempfile \
         os.open os.remove os.unlink os.rename os.replace os.mkdir os.makedirs os.rmdir os.listdir os.scandir os.walk \
         os.stat os.chmod os.chown os.symlink os.readlink os.access os.chdir os.utime os.path.exists os.path.isfile \
         os.path.isdir os.path.islink os.path.getsize os.path.getmtime fs fs/promises fs-extra graceful-fs Bun.file Bun.write",
    ),
    (Some(Effect::Stdin), "input getpass.getpass sys.stdin fileinput readline process.stdin"),
    (Some(Effect::Sleep), "time.sleep asyncio.sleep setTimeout setInterval timers/promises"),
    (
        Some(Effect::Clock),
        "time.time time.time_ns time.monotonic time.perf_counter time.localtime time.gmtime time.strftime time.ctime \
         datetime.datetime.now datetime.datetime.utcnow datetime.datetime.today datetime.date.today \
         django.utils.timezone.now Date Date.now performance.now process.hrtime",
    ),
    (
        Some(Effect::Randomness),
        "random secrets uuid.uuid1 uuid.uuid4 os.urandom numpy.random Math.random crypto.randomUUID crypto.randomBytes \
         crypto.randomInt crypto.getRandomValues uuid.v4 nanoid",
    ),
    (
        Some(Effect::Environment),
        "os.environ os.getenv os.putenv os.getcwd os.getpid os.getlogin os.cpu_count os.path.expanduser getpass.getuser \
         platform shutil.which shutil.get_terminal_size socket.gethostname pathlib.Path.home pathlib.Path.cwd \
         process.env process.cwd os.homedir os.hostname os.platform os.tmpdir",
    ),
    (
        None,
        "subprocess.CalledProcessError subprocess.TimeoutExpired subprocess.CompletedProcess subprocess.list2cmdline \
         urllib.request.Request urllib.request.pathname2url urllib3.util requests.Request requests.Response requests.utils \
         requests.exceptions httpx.URL httpx.Timeout httpx.Request httpx.Response random.Random secrets.compare_digest \
         Date.parse Date.UTC",
    ),
];

/// The methods of `pathlib.Path` that touch the disk.
const PATH_METHODS: &str = "open read_text read_bytes write_text write_bytes exists is_file is_dir is_symlink mkdir \
    rmdir unlink rename touch chmod stat iterdir glob rglob walk symlink_to";

/// The effect of calling what `path` leads to, such as `requests.get` or `pathlib.Path().exists`.
pub fn effect_of(path: &str) -> Option<Effect> {
    static TABLE: LazyLock<FxHashMap<&str, Option<Effect>>> = LazyLock::new(|| {
        NAMES.iter().flat_map(|(effect, names)| names.split_whitespace().map(|name| (name, *effect))).collect()
    });
    let (start, on_result) = path.split_once("()").map_or((path, false), |(start, _)| (start, true));
    let method = path.rsplit('.').next()?;
    if start.starts_with("pathlib.") && PATH_METHODS.split_whitespace().any(|name| name == method) {
        return Some(Effect::Files);
    }
    let mut prefixes = std::iter::successors(Some(start), |name| Some(name.rsplit_once('.')?.0));
    let effect = *prefixes.find_map(|name| TABLE.get(name))?;
    // A connection goes on talking, while a time or a finished process is plain data.
    effect.filter(|effect| !on_result || matches!(effect, Effect::Network | Effect::Database))
}
