use crate::common::ip;
use crate::common::prelude::*;

const ADDRESS_LISTS: [&str; 2] = ["addresses", "notReadyAddresses"];

pub fn kind() -> Kind {
    let deprecation = "v1 Endpoints is deprecated in v1.33+; use discovery.k8s.io/v1 EndpointSlice";
    let kind = builtin("v1", "Endpoints", "endpoints", Endpoints)
        .short(&["ep"])
        .conduct(|conduct| conduct.creates_on_update = true);
    Kind { deprecation: Some(deprecation.into()), ..kind }
}

struct Endpoints;

impl Rules for Endpoints {
    fn default(&self, endpoints: &mut Value) {
        for subset in endpoints.items_mut("subsets") {
            subset
                .items_mut("ports")
                .iter_mut()
                .for_each(|port| port.set_default("protocol", "TCP"));
        }
    }

    fn validate(&self, endpoints: &Value, _: &Write, errors: &mut FieldErrors) {
        for subset in Cursor::root(endpoints).at("subsets").items() {
            let lists = ADDRESS_LISTS.map(|list| subset.at(list));
            if lists.iter().all(|list| list.count() == 0) {
                errors.required(subset, "must specify `addresses` or `notReadyAddresses`");
            }
            for address in lists.iter().flat_map(Cursor::items) {
                errors.named(address.at("ip"), ip::routable);
                errors.named_if_any(address.at("hostname"), name::label);
                errors.named_if_set(address.at("nodeName"), name::subdomain);
            }
            let ports = subset.at("ports");
            ports.items().for_each(|port| validate_port(port, ports.count() > 1, errors));
        }
    }

    fn warnings(&self, endpoints: &Value, _: &Write) -> Vec<String> {
        let mut warnings = Vec::new();
        for subset in Cursor::root(endpoints).at("subsets").items() {
            for list in ADDRESS_LISTS.map(|list| subset.at(list)) {
                warnings.extend(list.items().filter_map(|it| ip::address_warning(it.at("ip"))));
            }
        }
        warnings
    }

    fn columns(&self) -> Vec<Column> {
        table::between([table::text("Endpoints", "The ready addresses and their ports.")])
    }

    fn cells(&self, endpoints: &Value, now: Timestamp) -> Vec<Value> {
        let subsets = endpoints["subsets"].items();
        let size = |subset: &Value| subset["addresses"].count() * subset["ports"].count().max(1);
        let targets = subsets.iter().flat_map(|subset| {
            (0..subset["ports"].count().max(1)).flat_map(move |index| {
                let port = subset["ports"][index]["port"].as_i64();
                subset["addresses"].items().iter().map(move |it| target(it["ip"].text(), port))
            })
        });
        let shown = match subsets {
            [] => table::NONE.into(),
            _ => table::first_few(targets, subsets.iter().map(size).sum()),
        };
        row![table::name(endpoints), shown, age_cell(endpoints, now)]
    }
}

fn target(address: &str, port: Option<i64>) -> String {
    match port {
        None => address.into(),
        Some(port) if address.contains(':') => format!("[{address}]:{port}"),
        Some(port) => format!("{address}:{port}"),
    }
}

/// What the ports of Endpoints and of a Service have in common.
pub fn validate_port(port: Cursor, needs_name: bool, errors: &mut FieldErrors) {
    if needs_name {
        errors.has_text(port.at("name"));
    }
    errors.named_if_any(port.at("name"), name::label);
    errors.port(port.at("port"));
    errors.protocol(port.at("protocol"));
    errors.named_if_set(port.at("appProtocol"), name::qualified);
}
