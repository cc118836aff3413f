//! The flags that say where etcd is.

use std::path::PathBuf;
use std::time::Duration;

use insula::EtcdSettings;

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Replicas on etcd")]
pub struct Options {
    /// Keeps objects in this etcd instead of the data directory. Servers with the same etcd and
    /// prefix are replicas; give each a copy of the first one's keys/.
    #[arg(long, value_name = "URL,...", value_delimiter = ',')]
    etcd_servers: Vec<String>,
    /// What every key in etcd starts with.
    #[arg(long, value_name = "PREFIX", default_value = EtcdSettings::DEFAULT_PREFIX, requires = "etcd_servers")]
    etcd_prefix: String,
    /// The authorities that sign etcd's certificates, as PEM. Needed for https servers.
    #[arg(long, value_name = "FILE", requires = "etcd_servers")]
    etcd_cafile: Option<PathBuf>,
    /// The client certificate to show to etcd, as PEM.
    #[arg(long, value_name = "FILE", requires_all = ["etcd_keyfile", "etcd_cafile"])]
    etcd_certfile: Option<PathBuf>,
    /// The key of that certificate, as PEM.
    #[arg(long, value_name = "FILE", requires = "etcd_certfile")]
    etcd_keyfile: Option<PathBuf>,
    /// How often to compact etcd's history, which affects all its users. 0 leaves that to others
    /// [default: 30s]
    #[arg(long, value_name = "DURATION", value_parser = crate::values::duration, requires = "etcd_servers")]
    etcd_compaction_interval: Option<Duration>,
}

impl Options {
    /// `None` unless servers are named.
    pub fn settings(self) -> Option<EtcdSettings> {
        let mut settings = EtcdSettings::new(self.etcd_servers);
        settings.prefix = self.etcd_prefix;
        settings.ca_file = self.etcd_cafile;
        settings.client_files = self.etcd_certfile.zip(self.etcd_keyfile);
        if let Some(interval) = self.etcd_compaction_interval {
            settings.compaction_interval = interval;
        }
        (!settings.servers.is_empty()).then_some(settings)
    }
}
