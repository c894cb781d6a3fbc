//! Asks an image's package managers which registries they are set to use.
//!
//! They are asked in a throwaway sandbox of the bare image. In the sandbox itself, or one made from a
//! snapshot, an agent could have pointed them at a host of its choice.

use std::{collections::HashMap, sync::Mutex};

use axum::http::Request;
use corral_gateway::{Index, survey_script};
use corral_protocol::{Problem, id::SandboxId, network::Registry};
use corral_sandbox::{Base, Config};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::{
    Host,
    catalog::SandboxRecord,
    link::read_json,
    problem::{OrProblem, runtime_id},
};

const TIMEOUT_MS: u64 = 30_000;
const MAX_REMEMBERED: usize = 256;

/// Answers, by a hash of all that they depend on.
#[derive(Default)]
pub struct Surveys(Mutex<HashMap<[u8; 32], Vec<Index>>>);

impl Host {
    /// Gives rules to each of the record's registries that has none. Says whether there was one.
    pub(crate) async fn find_registries(&self, record: &mut SandboxRecord) -> Result<bool, Problem> {
        let known = record.registry_rules.len();
        for registry in record.view.network.registries.clone() {
            if !record.registry_rules.contains_key(&registry) {
                let indexes = match self.gateway.mirror(registry) {
                    Some(mirror) => vec![mirror.clone()],
                    None => self.survey(record, registry).await?,
                };
                record
                    .registry_rules
                    .insert(registry, self.gateway.registry_rules(registry, &indexes).await?);
            }
        }
        Ok(record.registry_rules.len() > known)
    }

    async fn survey(&self, record: &SandboxRecord, registry: Registry) -> Result<Vec<Index>, Problem> {
        let config =
            self.runtime.sandbox(&runtime_id(record.view.id.as_str())).config().await.or_problem()?;
        let inputs = json!([registry, config.image.digest, record.env, record.view.mounts]);
        let key = Sha256::digest(inputs.to_string()).into();
        if let Some(indexes) = self.uplinks.surveys.0.lock().expect("not poisoned").get(&key) {
            return Ok(indexes.clone());
        }
        let indexes = Index::all_in(&self.run_in_bare(config, record, survey_script(registry)).await?);
        let mut surveys = self.uplinks.surveys.0.lock().expect("not poisoned");
        if surveys.len() >= MAX_REMEMBERED {
            surveys.clear();
        }
        // A mounted folder can change under the same name.
        if !indexes.is_empty() && record.view.mounts.is_empty() {
            surveys.insert(key, indexes.clone());
        }
        Ok(indexes)
    }

    /// The output of `script` in a sandbox like this one, with none of its files and no network.
    async fn run_in_bare(
        &self,
        config: Config,
        like: &SandboxRecord,
        script: &str,
    ) -> Result<String, Problem> {
        let record =
            SandboxRecord { env: like.env.clone(), ..self.bare_record(SandboxId::generate(), &config.image) };
        let (id, mut link) = (&record.view.id, None);
        let running = async {
            let (id, base) = (runtime_id(id.as_str()), Base::Image(config.image));
            let machine =
                self.runtime.create(&id, base, record.limits(), config.mounts).await.or_problem()?;
            machine.start().await.or_problem()?;
            let run = json!({"command": "sh", "args": ["-c", script], "timeoutMs": TIMEOUT_MS});
            let request =
                Request::post("/v1/processes/run").body(run.to_string().into()).expect("a valid request");
            read_json::<Value>(link.insert(self.connect(&record).await?).send(request).await?).await
        };
        let ran = running.await;
        self.scrap(id, link).await;
        Ok(ran?["stdout"].as_str().unwrap_or_default().into())
    }
}
