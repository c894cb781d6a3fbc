//! The certificate authority that sandboxes trust, and the leaves that it signs.

use std::{
    collections::HashMap,
    error::Error,
    sync::{Arc, Mutex},
    time::{Duration, SystemTime},
};

use corral_protocol::{id::random_hex, network::HostName, secret::SecretValue};
use jiff::{SignedDuration, Timestamp, tz::TimeZone};
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer,
    KeyPair, KeyUsagePurpose,
};
use rustls::{
    ServerConfig,
    crypto::CryptoProvider,
    pki_types::{CertificateDer, PrivatePkcs8KeyDer, pem::PemObject},
    server::ServerSessionMemoryCache,
};
use serde::{Deserialize, Serialize};

const CA_DAYS: i64 = 20 * 365;
const LEAF_DAYS: i64 = 30;
const LEAF_REUSE: Duration = Duration::from_secs(24 * 60 * 60);
const MAX_LEAVES: usize = 1024;

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

/// The authority as it is stored.
#[derive(Serialize, Deserialize)]
pub struct Identity {
    name: String,
    key: SecretValue,
    certificate: String,
}

impl Identity {
    pub fn generate() -> Result<Self> {
        let (name, key) = (format!("Corral gateway {}", random_hex::<4>()), KeyPair::generate()?);
        let certificate = authority_params(&name).self_signed(&key)?.pem();
        Ok(Self { name, key: key.serialize_pem().into(), certificate })
    }
}

pub struct Authority {
    issuer: Issuer<'static, KeyPair>,
    pub certificate: CertificateDer<'static>,
    /// All leaves share one key, which lives as long as the process.
    leaf_key: KeyPair,
    provider: Arc<CryptoProvider>,
    leaves: Mutex<HashMap<HostName, (SystemTime, Arc<ServerConfig>)>>,
}

impl Authority {
    pub fn new(identity: &Identity, provider: Arc<CryptoProvider>) -> Result<Self> {
        Ok(Self {
            issuer: Issuer::new(authority_params(&identity.name), KeyPair::from_pem(identity.key.expose())?),
            certificate: CertificateDer::from_pem_slice(identity.certificate.as_bytes())?,
            leaf_key: KeyPair::generate()?,
            provider,
            leaves: Mutex::default(),
        })
    }

    /// What it takes to answer as `host`.
    pub fn server_config(&self, host: &HostName) -> Result<Arc<ServerConfig>> {
        if let Some((made, config)) = self.leaves.lock().expect("not poisoned").get(host)
            && made.elapsed().is_ok_and(|age| age < LEAF_REUSE)
        {
            return Ok(config.clone());
        }
        let config = Arc::new(self.issue(host)?);
        let mut leaves = self.leaves.lock().expect("not poisoned");
        // A leaf takes a fraction of a millisecond to make, so the cache need not choose well.
        if leaves.len() >= MAX_LEAVES {
            leaves.clear();
        }
        leaves.insert(host.clone(), (SystemTime::now(), config.clone()));
        Ok(config)
    }

    fn issue(&self, host: &HostName) -> Result<ServerConfig> {
        // A common name has room for 64 characters; clients go by the alternative name.
        let mut params = params(&host.as_str()[..host.as_str().len().min(64)], LEAF_DAYS);
        params.subject_alt_names = vec![rcgen::SanType::DnsName(host.as_str().try_into()?)];
        params.is_ca = IsCa::ExplicitNoCa;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        // Python refuses a leaf without it, from 3.13 on.
        params.use_authority_key_identifier_extension = true;
        let chain = vec![params.signed_by(&self.leaf_key, &self.issuer)?.der().clone()];
        let mut config = ServerConfig::builder_with_provider(self.provider.clone())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(chain, PrivatePkcs8KeyDer::from(self.leaf_key.serialize_der()).into())?;
        config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into(), b"http/1.0".into()];
        config.session_storage = ServerSessionMemoryCache::new(32);
        Ok(config)
    }
}

fn authority_params(name: &str) -> CertificateParams {
    let mut params = params(name, CA_DAYS);
    params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
    params
}

fn params(name: &str, days: i64) -> CertificateParams {
    let day = |from_now: i64| {
        let date = TimeZone::UTC.to_datetime(Timestamp::now() + SignedDuration::from_hours(24 * from_now));
        rcgen::date_time_ymd(date.year().into(), date.month() as u8, date.day() as u8)
    };
    let mut params = CertificateParams::default();
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, name);
    (params.not_before, params.not_after) = (day(-2), day(days));
    // The default follows from the key, and Firefox refuses two leaves with one serial number.
    params.serial_number = Some(random_hex::<10>().into_bytes().into());
    params
}
