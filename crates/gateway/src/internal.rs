//! What the gateway lends to whoever answers for [`INTERNAL_HOST`](crate::INTERNAL_HOST).

use std::sync::Arc;

use corral_protocol::audit::AuditRecord;
use rustls::ClientConfig;

use crate::{
    Gateway, Source,
    link::Flow,
    secrets::{Cached, Credential, scrub::Scrubber},
};

/// In the extensions of every internal request: a way to add to its audit record.
#[derive(Clone)]
pub struct Recorder(pub(crate) Arc<Flow>);

impl Recorder {
    pub fn note(&self, change: impl FnOnce(&mut AuditRecord)) {
        self.0.note(change);
    }
}

/// A credential of the operator's own. It is no secret of the API's, so no caller can grant it.
pub struct Key(Arc<Cached>);

impl Key {
    /// The error is for the operator.
    pub async fn get(&self) -> Result<KeyValue, String> {
        self.0.get().await.map(KeyValue)
    }
}

pub struct KeyValue(Arc<Credential>);

impl KeyValue {
    pub fn expose(&self) -> &str {
        self.0.value.expose()
    }

    /// Whether `text` holds it, in any of the forms in which servers echo one.
    pub fn is_in(&self, text: &str) -> bool {
        let mut scrubber = Scrubber::default();
        scrubber.add(self.0.needles.clone(), Default::default());
        scrubber.whole(text.as_bytes()).is_some()
    }
}

impl Gateway {
    pub fn key(&self, source: Source) -> Key {
        Key(Cached::new(source, self.dialer.clone()).into())
    }

    /// Trusts what the gateway trusts, and offers no protocol.
    pub fn tls(&self) -> ClientConfig {
        let mut config = ClientConfig::clone(self.dialer.http1.config());
        config.alpn_protocols.clear();
        config
    }
}
