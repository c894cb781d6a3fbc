//! SQLite for async code: one writer that syncs in groups, and a few readers.

use std::{
    fs::OpenOptions,
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use rusqlite::{Connection, OpenFlags};
use tokio::sync::{Semaphore, mpsc, oneshot};

use crate::Error;

const READERS: usize = 4;
/// The most writes that wait for the writer, and that share one sync.
const GROUP: usize = 256;

/// Does its work in the open transaction, and leaves what to do once that has ended.
type Job = Box<dyn FnOnce(&Connection) -> Finish + Send>;
type Finish = Box<dyn FnOnce(Result<(), Error>)>;

#[derive(Clone)]
pub struct Database {
    jobs: mpsc::Sender<Job>,
    readers: Arc<Readers>,
}

struct Readers {
    path: PathBuf,
    idle: Mutex<Vec<Connection>>,
    slots: Arc<Semaphore>,
}

impl Database {
    /// Opens or creates the file, and applies the `migrations` that it has not had. Their number
    /// is the format's version. This blocks.
    pub fn open(path: &Path, migrations: &[&str]) -> Result<Self, Error> {
        let connection = open_writer(path, migrations).map_err(|error| match error {
            Error::Sqlite(cause) => Error::opening(path, cause),
            other => other,
        })?;
        let (jobs, queue) = mpsc::channel(GROUP);
        std::thread::Builder::new()
            .name("database".into())
            .spawn(move || write_groups(&connection, queue))
            .map_err(|cause| Error::opening(path, cause))?;
        let slots = Arc::new(Semaphore::new(READERS));
        Ok(Self { jobs, readers: Arc::new(Readers { path: path.into(), idle: Mutex::default(), slots }) })
    }

    /// Runs `work` atomically, and returns once it is on disk.
    pub async fn write<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Connection) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        self.write_then(work, |value| value).await
    }

    /// Like [`Self::write`]. `then` runs after the sync, even if the caller has stopped waiting.
    pub(crate) async fn write_then<T: 'static, U: Send + 'static>(
        &self,
        work: impl FnOnce(&Connection) -> Result<T, Error> + Send + 'static,
        then: impl FnOnce(T) -> U + Send + 'static,
    ) -> Result<U, Error> {
        let (answer, answered) = oneshot::channel();
        let job: Job = Box::new(move |connection| {
            let done = in_savepoint(connection, work);
            Box::new(move |synced| drop(answer.send(synced.and(done).map(then))))
        });
        self.jobs.send(job).await.map_err(|_| Error::Stopped)?;
        answered.await.map_err(|_| Error::Stopped)?
    }

    /// Runs `work` on one consistent view of what has been synced.
    pub async fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Connection) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let readers = self.readers.clone();
        let slot = readers.slots.clone().acquire_owned().await.map_err(|_| Error::Stopped)?;
        tokio::task::spawn_blocking(move || {
            let _slot = slot;
            let idle = readers.idle.lock().expect("not poisoned").pop();
            let mut connection = idle.map_or_else(|| open_reader(&readers.path), Ok)?;
            let result = work(&*connection.transaction()?);
            readers.idle.lock().expect("not poisoned").push(connection);
            result
        })
        .await?
    }
}

fn open_writer(path: &Path, migrations: &[&str]) -> Result<Connection, Error> {
    // Sessions' variables are stored here. SQLite gives its side files this file's mode.
    if !path.exists() {
        let created = OpenOptions::new().append(true).create(true).mode(0o600).open(path);
        created.map_err(|cause| Error::opening(path, cause))?;
    }
    let mut connection = Connection::open(path)?;
    let found: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    let known = migrations.len() as u32;
    if found > known {
        return Err(Error::TooNew { path: path.into(), found, known });
    }
    connection.execute_batch(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = FAST;
         PRAGMA temp_store = MEMORY; PRAGMA cache_size = -1024; PRAGMA journal_size_limit = 8388608;",
    )?;
    if found < known {
        let transaction = connection.transaction()?;
        migrations[found as usize..].iter().try_for_each(|step| transaction.execute_batch(step))?;
        transaction.pragma_update(None, "user_version", known)?;
        transaction.commit()?;
    }
    connection.set_prepared_statement_cache_capacity(32);
    Ok(connection)
}

fn open_reader(path: &Path) -> Result<Connection, Error> {
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let connection = Connection::open_with_flags(path, flags)?;
    connection.execute_batch("PRAGMA cache_size = -512")?;
    Ok(connection)
}

/// Whatever queued up during one sync shares the next.
fn write_groups(connection: &Connection, mut queue: mpsc::Receiver<Job>) {
    while let Some(first) = queue.blocking_recv() {
        let begun = run(connection, "BEGIN IMMEDIATE");
        let mut finishes = vec![first(connection)];
        while finishes.len() < GROUP
            && !connection.is_autocommit()
            && let Ok(job) = queue.try_recv()
        {
            finishes.push(job(connection));
        }
        // On a full disk SQLite may undo the whole transaction by itself, in the middle of a job.
        let synced = begun.and_then(|()| match connection.is_autocommit() {
            true => Err(Error::Full),
            false => run(connection, "COMMIT"),
        });
        if !connection.is_autocommit() {
            let _ = run(connection, "ROLLBACK");
        }
        finishes.into_iter().for_each(|finish| finish(synced.clone()));
    }
}

/// Keeps one job's failure from spoiling the rest of its group.
fn in_savepoint<T>(
    connection: &Connection,
    work: impl FnOnce(&Connection) -> Result<T, Error>,
) -> Result<T, Error> {
    if connection.is_autocommit() {
        // The group's transaction did not begin, and the caller is about to hear why.
        return Err(Error::Stopped);
    }
    run(connection, "SAVEPOINT job")?;
    let result = work(connection);
    if result.is_err() {
        run(connection, "ROLLBACK TO job")?;
    }
    run(connection, "RELEASE job")?;
    result
}

fn run(connection: &Connection, sql: &str) -> Result<(), Error> {
    connection.prepare_cached(sql)?.execute([])?;
    Ok(())
}
