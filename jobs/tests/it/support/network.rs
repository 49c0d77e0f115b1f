//! Hosts of the test's own making: network namespaces on one bridge, with no route to anything else.

use super::Sandbox;

pub const STORE_ADDRESS: &str = "10.77.0.1";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Host {
    Store,
    Scheduler,
    Submitter,
    Executor(u8),
}

impl Host {
    pub const EXECUTORS: [Self; 3] = [Self::Executor(0), Self::Executor(1), Self::Executor(2)];

    pub fn all() -> impl Iterator<Item = Self> {
        [Self::Store, Self::Scheduler, Self::Submitter].into_iter().chain(Self::EXECUTORS)
    }

    fn number(self) -> u8 {
        match self {
            Self::Store => 1,
            Self::Scheduler => 2,
            Self::Submitter => 3,
            Self::Executor(index) => 10 + index,
        }
    }

    pub fn address(self) -> String {
        format!("10.77.0.{}", self.number())
    }
}

/// Its namespaces are removed when it is dropped.
pub struct Network {
    /// That of the bridge's namespace, which starts the name of each host's.
    name: String,
    shell: Sandbox,
}

impl Network {
    pub fn new() -> Self {
        let network =
            Self { name: format!("footprint-{:x}", rand::random::<u32>()), shell: Sandbox::new() };
        let hub = &network.name;
        network.shell.ok(&format!("ip netns add {hub}; ip -n {hub} link add hub up type bridge"));
        for host in Host::all() {
            let own = network.namespace(host);
            let port = format!("port{}", host.number());
            network.shell.ok(&format!(
                "ip netns add {own}
                 ip -n {hub} link add {port} up master hub type veth peer name eth0 netns {own}
                 ip -n {own} address add {}/24 dev eth0
                 ip -n {own} link set eth0 up
                 ip -n {own} link set lo up
                 test -z \"$(ip -n {own} route show default)\"",
                host.address()
            ));
        }
        network
    }

    pub fn namespace(&self, host: Host) -> String {
        format!("{}-{}", self.name, host.number())
    }

    /// Packets between the host and these others vanish, with no word to either side.
    pub fn cut(&self, host: Host, others: &[Host]) {
        // The bridge's ports drop them, since a sender is told of what its own firewall drops.
        let both_ways =
            others.iter().flat_map(|other| [drop_rule(host, *other), drop_rule(*other, host)]);
        let chains: String = both_ways.collect();
        self.shell.ok(&format!(
            "ip netns exec {} nft -f - <<<'table netdev cut {{\n{chains}}}'",
            self.name
        ));
    }

    pub fn heal(&self) {
        self.shell.ok(&format!("ip netns exec {} nft flush ruleset", self.name));
    }
}

fn drop_rule(from: Host, to: Host) -> String {
    let port = from.number();
    let hook = format!("type filter hook ingress device port{port} priority 0");
    format!("chain from{port}to{} {{ {hook}; ip daddr {} drop; }}\n", to.number(), to.address())
}

impl Drop for Network {
    fn drop(&mut self) {
        for namespace in Host::all().map(|host| self.namespace(host)).chain([self.name.clone()]) {
            self.shell.run(&format!("ip netns delete {namespace}"));
        }
    }
}
