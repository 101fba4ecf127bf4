package importer

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/go-zookeeper/zk"
)

// Namespace is where ElasticJob keeps its jobs. It is only ever read.
type Namespace struct {
	Servers []string
	Name    string
	Digest  string // user:password, as ElasticJob's digest setting; empty: none
	TLS     *tls.Config
	// Patience is the longest wait for a connection, and for each job.
	Patience time.Duration
}

// ElasticJobNamespace reads the configuration of every job in a namespace.
func ElasticJobNamespace(ctx context.Context, n Namespace, o Options) (Result, error) {
	c := newCollector(o)
	where := "ZooKeeper at " + strings.Join(n.Servers, ",")
	conn, _, err := zk.Connect(n.Servers, n.Patience, zk.WithLogger(log.New(io.Discard, "", 0)), zk.WithDialer(n.dial))
	if err != nil {
		return Result{}, fmt.Errorf("%s: %w", where, err)
	}
	defer conn.Close()
	// The client's calls have no timeout, but closing it ends them.
	defer context.AfterFunc(ctx, conn.Close)()
	silence := time.AfterFunc(n.Patience, conn.Close)
	defer silence.Stop()

	root := path.Join("/", n.Name)
	if n.Digest != "" {
		err = conn.AddAuth("digest", []byte(n.Digest))
	}
	var jobs []string
	if err == nil {
		jobs, _, err = conn.Children(root)
	}
	slices.Sort(jobs)
	for ; err == nil && len(jobs) > 0; jobs = jobs[1:] {
		silence.Reset(n.Patience)
		if err = c.readNode(conn, path.Join(root, jobs[0])); err == nil {
			if err := c.checkCount(root); err != nil {
				return Result{}, err
			}
		}
	}
	switch {
	case errors.Is(err, zk.ErrNoNode), err == nil && len(c.findings) == 0:
		return Result{}, fmt.Errorf("%s has no ElasticJob job under %s; give --namespace the application's elasticjob.regCenter.namespace", where, root)
	case errors.Is(err, zk.ErrNoAuth):
		return Result{}, fmt.Errorf("%s refuses to show %s; put the application's elasticjob.regCenter.digest in a file, and name it with --digest-file", where, root)
	case err != nil:
		return Result{}, fmt.Errorf("no answer from %s (%w); check --zk", where, err)
	}
	return c.result(), nil
}

func (n Namespace) dial(network, address string, timeout time.Duration) (net.Conn, error) {
	dialer := &net.Dialer{Timeout: timeout}
	if n.TLS == nil {
		return dialer.Dial(network, address)
	}
	// The client has resolved the names by now, so any server's name will do.
	var err error
	for _, server := range n.Servers {
		config := n.TLS.Clone()
		config.ServerName, _, _ = net.SplitHostPort(server)
		var conn net.Conn
		if conn, err = (&tls.Dialer{NetDialer: dialer, Config: config}).Dial(network, address); err == nil {
			return conn, nil
		}
	}
	return nil, err
}

// readNode imports the job at node, if it is one.
func (c *collector) readNode(conn *zk.Conn, node string) error {
	at := Place{File: node + "/config"}
	data, _, err := conn.Get(at.File)
	if errors.Is(err, zk.ErrNoNode) {
		return nil
	} else if err != nil {
		return err
	}
	documents, _ := readDocuments(at.File, string(data)) // a node that does not parse has none
	e := storedJob(slices.Concat(documents...))
	if e == nil {
		c.leaveOut(at, "the node is not a job's configuration, in JSON or YAML with a jobName")
		return nil
	}

	// ElasticJob's console disables a job by marking each of its servers.
	servers, err := children(conn, node+"/servers")
	if err != nil {
		return err
	}
	e.disabled = len(servers) > 0
	for _, server := range servers {
		state, _, err := conn.Get(node + "/servers/" + server)
		if err != nil && !errors.Is(err, zk.ErrNoNode) {
			return err
		}
		e.disabled = e.disabled && string(state) == "DISABLED"
	}
	shards, err := children(conn, node+"/sharding")
	if err != nil {
		return err
	}
	for _, shard := range shards {
		mark := node + "/sharding/" + shard + "/disabled"
		if disabled, _, err := conn.Exists(mark); err != nil {
			return err
		} else if disabled {
			e.note(Place{File: mark}, "shard %s is disabled; to keep it so, run `ejd disable` with --shard %s", shard, shard)
		}
	}
	c.addElasticJob(e)
	return nil
}

// children are none for a missing node.
func children(conn *zk.Conn, node string) ([]string, error) {
	names, _, err := conn.Children(node)
	if errors.Is(err, zk.ErrNoNode) {
		return nil, nil
	}
	slices.Sort(names)
	return names, err
}
