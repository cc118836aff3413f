//! What `--help` says after each command's options.

pub const INSULA: &str = "\
Examples:
  insula start                                # and then, in a second terminal:
  export KUBECONFIG=$PWD/.insula/admin.kubeconfig
  insula ws create shop --enter               # kubectl and Helm now work in this workspace
  insula ws create --help                     # each command explains itself";

pub const START: &str = "\
It makes what is missing in the data directory. Set KUBECONFIG to the path that it prints.
Logs go to standard error. SIGTERM or Ctrl-C lets requests finish, and then ends it.

Examples:
  insula start
  insula start --in-memory --data-dir scratch --listen 127.0.0.1:0
  insula start --listen 0.0.0.0:6443 --external-url https://insula.example.com:6443";

pub const EXEC: &str = "\
The command gets KUBECONFIG, for the workspace root as its administrator. Webhooks may reach
loopback. The exit status is the command's, or 128 + N if signal N ended it. 127 means that it was
not found, 126 that it cannot be run, and 125 that the server could not start.

Examples:
  insula exec -- kubectl apply -f manifests/
  insula exec --crds config/crd/bases -- pytest
  USE_EXISTING_CLUSTER=true insula exec -- go test ./...";

pub const WS: &str = "\
A workspace is a whole Kubernetes API, with its own namespaces, kinds, RBAC and quotas. They nest
below root. To delete one, run `kubectl delete workspace NAME` in its parent.

Examples:
  insula ws create shop --enter
  insula ws use ..
  insula ws tree";

pub const WS_CREATE: &str = "\
You become its administrator. It starts with the namespaces default and kube-system.

Examples:
  insula ws create shop --enter
  insula ws create :root:shop:web --type team";

pub const WS_USE: &str = "\
kubectl and Helm then work there too, in every terminal that has this kubeconfig.

Examples:
  insula ws use shop          # a child
  insula ws use :root:blog    # from the top
  insula ws use .             # only says where you are";

pub const WS_TREE: &str = "\
Examples:
  insula ws tree
  insula ws tree :root";

pub const WS_EXPORT: &str = "\
Examples:
  insula ws export shop.export --from :root:shop
  insula ws export - | gzip > here.export.gz";

pub const WS_IMPORT: &str = "\
Examples:
  insula ws import shop-copy shop.export --dry-run
  insula ws import :root:staging:shop shop.export";

pub const USAGE: &str = "\
Run it when a write is refused for quota. It shows what is used against each limit: those of
ResourceQuotas, of the WorkspaceQuotas above you, and of the server's capacity.

Example:
  insula usage";

pub const TOP: &str = "\
A tenant is a top-level workspace with all below it. Requests in root and outside workspaces count
toward their user.

Examples:
  insula top                  # who holds the most memory
  insula top --sort-by cpu    # who keeps the server busy";

pub const GRAPH: &str = "\
It follows owner references and sink bindings, and shows only the objects that you may read.

Examples:
  insula graph
  insula graph deployment/web -n shop --if-deleted --cascade foreground
  insula graph -o dot | dot -Tsvg > owners.svg";

pub const WHY: &str = "\
Run it when something stays Terminating. `set by` names the field manager that added a finalizer,
which is usually the controller to look at.

Examples:
  insula why namespace/shop
  insula why workspace/blog";

pub const SYNCER: &str = "\
Run one for each SyncTarget, beside its cluster. It needs the verb `sync` on that target and no
other right in insula. It keeps no state, retries whatever fails, and deletes nothing while insula
cannot be read. docs/placement.md has the setup, and the rights that it needs on the real cluster.

Example:
  insula syncer --kubeconfig syncer.kubeconfig --target east --to-kubeconfig east.kubeconfig";

pub const BACKUP: &str = "\
It takes the server's admin.kubeconfig. Writes go on meanwhile. Secrets stay encrypted and the keys
are left out, so also keep a copy of the server's keys/ folder.

Example:
  insula backup today.backup";

pub const RESTORE: &str = "\
Everything is checked before anything is written. Then run `insula start` with the same --data-dir.

Example:
  insula restore today.backup --data-dir new --keys .insula/keys";

pub const COMPACT: &str = "\
Run it after deleting much, or to be rid of Secrets under an old key. It needs room for a second
copy of the live objects.

Example:
  insula compact --data-dir .insula";

pub const ROTATE_KEY: &str = "\
The server may be running. At its next start it encrypts every Secret with the new key. Keep the
old keys for as long as you keep backups that were made under them.

Example:
  insula rotate-key --data-dir .insula";

pub const COMPLETION: &str = "\
Examples:
  source <(insula completion bash)    # in ~/.bashrc
  source <(insula completion zsh)     # in ~/.zshrc, after compinit
  insula completion fish | source     # in ~/.config/fish/config.fish";

#[cfg(test)]
mod tests {
    use clap::{CommandFactory, Parser};

    use crate::Command;

    fn check(command: &clap::Command) {
        let name = command.get_name();
        for argument in command.get_arguments() {
            assert!(argument.get_help().is_some(), "{name} does not explain {}", argument.get_id());
        }
        let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
        let (_, lines) = help.split_once("Example").unwrap_or_else(|| panic!("{name} has none"));
        for (_, rest) in lines.lines().filter_map(|line| line.split_once("insula ")) {
            let words = rest.split(['#', '|', ')']).next().unwrap().split_whitespace();
            if let Err(error) = Command::try_parse_from(["insula"].into_iter().chain(words)) {
                assert!(!error.use_stderr(), "insula {rest}: {error}");
            }
        }
        command.get_subcommands().for_each(check);
    }

    #[test]
    fn every_command_explains_its_arguments_and_has_examples_that_parse() {
        check(&Command::command());
    }
}
