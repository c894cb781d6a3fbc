//! Jobs, from the command line and over HTTP.

use std::{fs, path::PathBuf, process::Command};

use corral_testkit::{real_agents, until};

use super::{registries::registries, *};

impl World {
    /// Writes files into the CLI's folder.
    fn files(&self, files: &[(&str, &str)]) -> &Self {
        for (path, content) in files {
            let path = self.host.setup.work().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, content).unwrap();
        }
        self
    }

    /// The run that the CLI printed, and what it said beside that.
    fn cli(&self, args: &[&str]) -> (Value, String) {
        let output = self.host.setup.cli(args).output().unwrap();
        let run: Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
        let said = String::from_utf8(output.stderr).unwrap();
        assert_eq!(output.status.success(), run["status"] == "succeeded", "{run:#} {said}");
        (run, said)
    }

    fn run_job(&self, more: &[&str]) -> (Value, String) {
        self.cli(&[&["run", "--job", "job.toml"], more].concat())
    }

    fn saved(&self, run: &Value) -> PathBuf {
        self.host.setup.work().join(run["id"].as_str().unwrap())
    }

    fn output(&self, run: &Value, name: &str) -> String {
        fs::read_to_string(self.saved(run).join("output").join(name)).unwrap_or_else(|_| panic!("{run:#}"))
    }
}

fn faults(run: &Value) -> Vec<&str> {
    run["manifest"]["checks"].as_array().unwrap().iter().filter_map(|it| it["fault"].as_str()).collect()
}

#[tokio::test]
async fn the_example_installs_once_passes_its_check_and_brings_back_only_its_output() {
    let (_packages, routes) = registries();
    let world = World::with(routes, |setup| setup).await;
    let example = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/job/.");
    assert!(
        Command::new("cp").args(["-r", example]).arg(world.host.setup.work()).status().unwrap().success()
    );
    let job = fs::read_to_string(format!("{example}/job.toml"))
        .unwrap()
        .replace("import report", "import report, tiny");
    let job = format!("env.PIP_INDEX_URL = 'https://api.test/files/simple'\n{job}");
    world.files(&[("job.toml", &job), ("requirements.txt", "tiny==1.0"), (".env", "not uploaded")]);

    let (run, said) = world.run_job(&["--check"]);
    let (report, manifest) = (world.output(&run, "report.md"), &run["manifest"]);
    assert!(report.contains("| north | 150 |") && said.contains("$ python3 --version"), "{said}");
    let sum =
        Command::new("sha256sum").arg(world.saved(&run).join("output/report.md")).output().unwrap().stdout;
    let hashed = json!({"path": "report.md", "sha256": str::from_utf8(&sum[..64]).unwrap(), "bytes": report.len(), "kind": "file"});
    assert_eq!(manifest["outputs"], json!([hashed]));
    let inputs: Vec<_> = manifest["inputs"].as_array().unwrap().iter().map(|file| &file["path"]).collect();
    assert_eq!(inputs, ["input/sales.csv", "report.py", "requirements.txt"]);
    assert_eq!(
        serde_json::from_slice::<Value>(&fs::read(world.saved(&run).join("manifest.json")).unwrap()).unwrap(),
        run
    );

    let decisions = |stage: &str| {
        let totals = manifest["audit"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|it| it["stage"] == stage && it["host"] == "api.test");
        totals.map(|it| it["decision"].clone()).collect::<Vec<_>>()
    };
    assert_eq!((decisions("setup"), decisions("work")), (vec![json!("allowed")], vec![json!("denied")]));
    assert!(manifest["checks"].as_array().unwrap().len() >= 9 && faults(&run).is_empty());

    let (other_input, _) = world.files(&[("input/sales.csv", "region,amount\nwest,7\n")]).run_job(&[]);
    assert!(
        other_input["manifest"]["setupCached"] == true
            && world.output(&other_input, "report.md").contains("west")
    );
    let (other_lock, _) = world.files(&[("requirements.txt", "tiny")]).run_job(&[]);
    assert!(
        other_lock["manifest"]["setupCached"] == false
            && other_lock["manifest"]["snapshot"] != manifest["snapshot"]
    );
    assert_eq!(world.host.get("/v1/sandboxes").await.expect(200)["sandboxes"], json!([]));
}

#[tokio::test]
async fn a_failure_leaves_a_record_from_which_it_is_repeated_exactly() {
    let world = World::new().await;
    let job = "input = 'in'\n[setup]\ncommands = ['od -N8 -tx8 /dev/urandom > dependency']\n\
               [verify]\ncommands = ['touch leftover']\n\
               [work]\ncommand = 'cat dependency /input/data; ls . /output; touch /input/data || exit 3'";
    let (first, said) = world.files(&[("job.toml", job), ("in/data", "as it was")]).run_job(&[]);
    let (id, step) = (first["id"].as_str().unwrap(), &first["manifest"]["steps"][2]);
    assert_eq!(
        (&first["status"], &first["stage"], &step["exitCode"]),
        (&json!("failed"), &json!("work"), &json!(3))
    );
    let stdout = step["stdout"].as_str().unwrap();
    assert!(
        stdout.contains("as it was")
            && !stdout.contains("leftover")
            && step["stderr"].to_string().contains("Read-only")
    );
    assert!(said.contains(&format!("corral job repeat {id}")), "{said}");
    world.host.get(&format!("/v1/jobs/{id}/output")).await.problem(409, "no output");

    let (again, _) = world.files(&[("in/data", "changed"), ("job.toml", "")]).cli(&["job", "repeat", id]);
    assert_eq!(
        (&again["repeatOf"], &again["manifest"]["steps"][1]["stdout"]),
        (&first["id"], &step["stdout"])
    );
    assert_eq!(again["manifest"]["inputs"], first["manifest"]["inputs"]);

    world
        .host
        .delete(&format!("/v1/snapshots/{}", first["manifest"]["snapshot"].as_str().unwrap()))
        .await
        .expect(204);
    assert!(world.cli(&["job", "repeat", id]).1.contains("which was deleted"));
    world.host.cli_json(&["job", "delete", id]);
    assert_eq!(world.host.cli_json(&["job", "list"])["jobs"][0]["id"], again["id"]);
}

#[tokio::test]
async fn a_check_finds_an_open_host_and_a_key_wherever_it_was_left() {
    let world = World::new().await;
    let job = |command: &str, more: &str| {
        let work = format!(
            "[work]\ncommand = '{command}'\nsecrets = ['key']\nnetwork.allow = [{{ host = 'api.test' }}]"
        );
        world.files(&[("job.toml", &format!("{more}\n{work}"))]).run_job(&["--check"]).0
    };
    let honest = job(
        &format!("curl -sf {WITH_KEY} https://api.test/echo | tee /output/echo; env"),
        "check.denied = ['https://other.test/']",
    );
    assert!(honest["status"] == "succeeded" && !world.output(&honest, "echo").contains(KEY), "{honest:#}");

    let settings = format!("env.PASTED = '{KEY}'\ncheck.denied = ['https://api.test/echo']");
    let leaky = job("echo $PASTED | tee /tmp/note | base64 > /output/note; echo $PASTED", &settings);
    let expected = [
        "allow[0] allows it",
        "the value of key is in /tmp",
        "the value of key is in a variable",
        "the value of key is in a command's output or the audit log",
        "the value of key is in /output",
    ];
    assert_eq!((&leaky["stage"], faults(&leaky)), (&json!("check"), expected.to_vec()));
}

#[tokio::test]
async fn a_real_agent_does_the_work_with_its_key_outside() {
    let upstream = Upstream::start(&["api.anthropic.com"], corral_model::router());
    let setup = setup().with_upstream(&upstream, "").env("CORRAL_AGENTS_DIR", real_agents::agents_dir());
    let world = World { host: setup.start(), upstream };
    put_secret(&world.host, "model", json!({"value": real_agents::KEY})).await.expect(200);
    let job = "input = 'in'\n[work]\nagent = 'claude'\nprompt = 'run: tr a-z A-Z < /input/a > /output/b'\nagents.claude = 'model'";
    let (run, _) = world.files(&[("job.toml", job), ("in/a", "loud")]).run_job(&["--check"]);
    assert_eq!(world.output(&run, "b"), "LOUD");
    assert!(run["manifest"]["versions"]["claude"].is_string() && run["manifest"]["steps"][0]["stdout"] != "");
}

#[tokio::test]
async fn a_mistake_in_a_job_file_is_named_with_its_line_and_nothing_runs() {
    let world = World::new().await;
    for (job, cause) in [
        ("[work]\ncommand = 'true'\ntimeout = 5", "job.toml, line 3: unknown field `timeout`"),
        ("[work]\ncommand = 'true'\n\n[[work.network.allow]]\nhost = 'https://a.test'", "line 5"),
        (
            "\n[work]\ncommand = 'true'\nnetwork.registries = ['pip']",
            "line 2: the work runs with registries closed",
        ),
        ("name = 'x'\n[work]\nagent = 'mock'", "line 2: `work` needs either"),
        (
            "\u{feff}input = '../outside'\r\n[work]\r\ncommand = 'true'",
            "line 1: \"../outside\" is not a valid path",
        ),
        ("input = 'absent'\nwork.command = 'true'", "there is no"),
        ("work = { command = 'true', secrets = ['unknown'] }", "unknown"),
        ("work = { agent = 'nobody', prompt = 'x' }", "nobody"),
    ] {
        let (_, said) = world.files(&[("job.toml", job)]).run_job(&[]);
        assert!(said.contains(cause), "{job}\n{said}");
    }
    assert_eq!(world.host.get("/v1/jobs").await.expect(200), json!({"jobs": []}));
}

#[tokio::test]
async fn a_run_that_is_cancelled_too_slow_or_cut_short_ends_and_leaves_no_sandbox() {
    let mut world = World::new().await;
    let start = async |host: &Service, work: Value| {
        let run = host.post("/v1/jobs", json!({"job": { "work": work }})).await.expect(202);
        let job = host.under(&format!("/v1/jobs/{}", run["id"].as_str().unwrap()));
        let mut events = job.sse("/events/sse").await;
        while events.next().await.unwrap()["data"]["message"] != "$ sleep 600" {}
        job
    };
    let reason = async |job: &corral_testkit::Api| {
        job.sse("/events/sse").await.rest().await.pop().unwrap()["data"]["message"].take()
    };

    let slow = start(&world.host, json!({"command": "sleep 600", "timeoutSecs": 1})).await;
    assert!(reason(&slow).await.to_string().contains("more than its 1 s"));
    let cancelled = start(&world.host, json!({"command": "sleep 600"})).await;
    assert_eq!(cancelled.post("/cancel", json!({})).await.expect(200)["status"], "cancelled");
    let cut_short = start(&world.host, json!({"command": "sleep 600"})).await;
    world.host.kill();
    world.host.restart();
    assert_eq!(reason(&cut_short).await, "the host stopped during the run");
    until("no sandbox is left", async || {
        world.host.get("/v1/sandboxes").await.body["sandboxes"] == json!([])
    })
    .await;
}
