package rig

import (
	"context"
	"path"
	"time"

	"ejd/internal/rig/promises"
	"ejd/pkg/history"
	"ejd/pkg/registry"
	"ejd/pkg/secret"
	"ejd/pkg/zkreg"
)

// Dial opens a session in the cluster's namespace, past all proxies. The caller closes it.
func (c *Cluster) Dial(ctx context.Context) (registry.Session, error) {
	key, err := secret.Read(c.Path("secret"))
	if err != nil {
		return nil, err
	}
	options := zkreg.Options{Servers: c.ZooKeeper, Namespace: c.Namespace, Password: key.ZooKeeperPassword(), SessionTimeout: 30 * time.Second}
	return zkreg.New(options).Open(ctx, func(registry.Event) {})
}

// Session is Dial for a session that lasts as long as the cluster.
func (c *Cluster) Session() registry.Session {
	c.t.Helper()
	session, err := c.Dial(context.Background())
	Check(c.t, err)
	c.t.Cleanup(func() { _ = session.Close() })
	return session
}

// Tree lists a node and all below it, each before its children. What vanishes meanwhile may be left out.
func Tree(ctx context.Context, session registry.Session, root string) []string {
	children, err := session.List(ctx, root, false)
	if err != nil {
		return nil
	}
	paths := []string{root}
	for _, child := range children {
		paths = append(paths, Tree(ctx, session, path.Join(root, child))...)
	}
	return paths
}

// Entries is the history in every agent's state folder, running or not, newest first.
func (c *Cluster) Entries() []history.Entry {
	c.t.Helper()
	const all = 1 << 30
	var lists [][]history.Entry
	for _, a := range c.Agents() {
		store, err := history.Open(history.Options{Dir: a.StateDir, ReadOnly: true})
		Check(c.t, err)
		entries, err := store.Query(context.Background(), history.Query{Limit: all})
		Check(c.t, err)
		Check(c.t, store.Close())
		lists = append(lists, entries)
	}
	return history.Merge(all, lists...)
}

// Judge gives the promises that were broken so far, having given the slots up to
// through as long as patience to be settled.
func (c *Cluster) Judge(jobs promises.Jobs, through time.Time, patience time.Duration) []promises.Violation {
	c.t.Helper()
	var open []promises.Violation
	Within(patience, func() bool {
		entries := c.Entries()
		open = promises.Account(c.Attempts(), entries, jobs, through)
		return len(open) == 0
	})
	return append(promises.Safety(c.Attempts(), jobs), open...)
}

// Verify fails the test for each promise that was broken until now.
func (c *Cluster) Verify(jobs promises.Jobs) {
	c.t.Helper()
	violations := c.Judge(jobs, time.Now(), Patience)
	for _, v := range violations[:min(len(violations), 10)] {
		c.t.Errorf("%s", v)
	}
}
