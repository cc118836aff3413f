//! Gives each Secret of the service-account type its token, and removes it with its account.

use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use insula_apis::deletion::Propagation;
use insula_apis::json::Json;
use insula_apis::{ApiError, Resource};
use insula_controllers::{Controller, Demand, Event, Informer, Next, Queue, Selection, Workspace};
use insula_identity::TokenIssuer;
use insula_storage::{Check, Entries, Guard, Key, Object};
use serde::Deserialize;
use smol_str::{SmolStr, format_smolstr};

const TYPE: &str = "kubernetes.io/service-account-token";
const NAME_ANNOTATION: &str = "kubernetes.io/service-account.name";
const UID_ANNOTATION: &str = "kubernetes.io/service-account.uid";

fn claim(namespace: &str, account: &str, secret: &str) -> SmolStr {
    format_smolstr!("token/{namespace}/{account}/{secret}")
}

fn has_token_type(object: &Object) -> bool {
    #[derive(Deserialize)]
    struct Typed {
        r#type: SmolStr,
    }
    object.key().resource == Resource::SECRETS
        && serde_json::from_slice::<Typed>(&object.json()).is_ok_and(|it| it.r#type == TYPE)
}

/// Takes any object, stored or not.
pub fn is_token_secret(object: &Object) -> bool {
    struct IsToken(bool);
    object.key().resource == Resource::SECRETS && object.memo(|it| IsToken(has_token_type(it))).0
}

/// Indexes these Secrets by their account.
pub struct TokenSecretIndex;

impl Guard for TokenSecretIndex {
    fn prepare(&self, object: &Object, entries: &mut Entries) {
        let key = object.key();
        if has_token_type(object) {
            let secret = object.value();
            let account = secret.at("metadata.annotations")[NAME_ANNOTATION].text();
            entries.claims.push(claim(&key.namespace, account, &key.name));
        }
    }
}

fn holds_token(secret: &Object) -> bool {
    !Entries::of(secret).claims.is_empty()
}

pub struct TokenSecrets {
    issuer: Arc<TokenIssuer>,
    root_ca: Arc<str>,
    _informers: [Informer; 2],
}

impl TokenSecrets {
    pub fn demand() -> Demand {
        Demand::of([Resource::SECRETS])
    }

    pub fn start(workspace: &Workspace, issuer: Arc<TokenIssuer>, root_ca: Arc<str>) -> Self {
        let selections = [
            Selection::of(Resource::SECRETS)
                .only(|event| event.after().is_some_and(|it| holds_token(it))),
            Selection::of(Resource::SERVICE_ACCOUNTS).changes_only(),
        ];
        Self { issuer, root_ca, _informers: selections.map(|it| workspace.inform(it)) }
    }
}

impl Controller for TokenSecrets {
    type Key = Key;
    const NAME: &str = "service-account-tokens";

    fn observe(&mut self, event: &Event, workspace: &Workspace, queue: &mut Queue<Key>) {
        let key = event.object().key();
        if key.resource == Resource::SECRETS {
            return queue.add(key.clone());
        }
        let secrets = workspace.view().claimants(claim(&key.namespace, &key.name, ""));
        secrets.for_each(|secret| queue.add(secret.key().clone()));
    }

    async fn reconcile(&self, key: &Key, workspace: &Workspace) -> Result<Next, ApiError> {
        let (view, client) = (workspace.view(), workspace.client());
        let stored = view.get(key).filter(|it| holds_token(it) && !it.meta().is_terminating());
        let Some(stored) = stored else { return Ok(Next::Never) };
        let old = stored.value();
        let [name, uid] =
            [NAME_ANNOTATION, UID_ANNOTATION].map(|it| old.at("metadata.annotations")[it].text());
        let account_key = Key::new(&Resource::SERVICE_ACCOUNTS, &key.namespace, name);
        let Some(account) =
            view.get(&account_key).filter(|it| uid.is_empty() || it.meta().uid == uid)
        else {
            // One that never had an account waits for it, as a manifest may list it first.
            if !uid.is_empty() {
                let gone = vec![Check::Absent(account_key, uid.into())];
                client.delete(stored, Propagation::Background.into(), gone).await?;
            }
            return Ok(Next::Never);
        };
        let mut secret = old.clone();
        secret.slot("metadata.annotations")[UID_ANNOTATION] = account.meta().uid.as_str().into();
        if old["immutable"] != true {
            let data = secret.slot("data");
            if data["token"].text().is_empty() {
                data["token"] = STANDARD.encode(self.issuer.for_secret(account, &key.name)).into();
            }
            data["namespace"] = STANDARD.encode(&key.namespace).into();
            data["ca.crt"] = STANDARD.encode(&*self.root_ca).into();
        }
        if secret != old {
            client.update(stored, "", secret, Vec::new()).await?;
        }
        Ok(Next::Never)
    }
}
