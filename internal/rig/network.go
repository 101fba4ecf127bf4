package rig

import "ejd/internal/zktest"

// ZooKeeper starts a server that ends with t.
func ZooKeeper(t T, o zktest.Options) *zktest.Server {
	t.Helper()
	server, err := zktest.Launch(o)
	Check(t, err)
	t.Cleanup(server.Close)
	return server
}

// route gives the addresses at which the agent reaches the servers.
func (a *Agent) route() []string {
	if !a.c.Proxied {
		return a.c.ZooKeeper
	}
	var addrs []string
	for _, server := range a.c.ZooKeeper {
		proxy, err := zktest.ListenProxy(server)
		Check(a.c.t, err)
		a.Proxies, addrs = append(a.Proxies, proxy), append(addrs, proxy.Addr)
	}
	return addrs
}

// Partition lets nothing pass between the agent and ZooKeeper, not even the end of a connection.
func (a *Agent) Partition() { a.Network((*zktest.Proxy).Stall) }

// Heal ends any fault between the agent and ZooKeeper.
func (a *Agent) Heal() { a.Network((*zktest.Proxy).Heal) }

// Network does something to each of the agent's proxies.
func (a *Agent) Network(do func(*zktest.Proxy)) {
	for _, proxy := range a.Proxies {
		do(proxy)
	}
}
