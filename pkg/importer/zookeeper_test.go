package importer

import (
	"errors"
	"io"
	"log"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"ejd/internal/zktest"
)

func TestElasticJobNamespace(t *testing.T) {
	server := zktest.Start(t)
	conn, _, err := zk.Connect([]string{server.Addr}, time.Minute, zk.WithLogger(log.New(io.Discard, "", 0)))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if err := conn.AddAuth("digest", []byte("app:secret")); err != nil {
		t.Fatal(err)
	}
	const old = `{"jobName":"old","jobType":"SCRIPT","scriptCommandLine":"/bin/old","shardingTotalCount":1,"misfire":true}`
	for node, data := range map[string]string{
		"orders/settle/config":              sample(t, "config-3.yaml"),
		"orders/settle/servers/10.0.0.1":    "DISABLED",
		"orders/settle/servers/10.0.0.2":    "ENABLED",
		"orders/settle/sharding/1/disabled": "",
		"orders/old/config":                 old,
		"orders/old/servers/10.0.0.1":       "DISABLED",
		"orders/sync/config":                "jobName: sync\nshardingTotalCount: 1",
		"orders/torn/config":                "{",
		"orders/removed/leader":             "",
	} {
		path := ""
		for part := range strings.SplitSeq(node, "/") {
			path += "/" + part
			if _, err := conn.Create(path, []byte(data), 0, zk.AuthACL(zk.PermAll)); err != nil && !errors.Is(err, zk.ErrNodeExists) {
				t.Fatal(err)
			}
		}
	}
	load := func(address, name, digest string, patience time.Duration) (Result, error) {
		return ElasticJobNamespace(t.Context(), Namespace{Servers: []string{address}, Name: name, Digest: digest, Patience: patience}, Options{Timezone: "UTC"})
	}

	r, err := load(server.Addr, "orders", "app:secret", time.Minute)
	if err != nil {
		t.Fatal(err)
	}
	wantJobs(t, r, "{name: old, command: [/bin/old], json_argument: true, disabled: true}\n---"+settle)
	wantNotes(t, r,
		"/orders/settle/sharding/1/disabled: note: settle: shard 1 is disabled",
		"/orders/sync/config:1: left out: sync: it has no script.command.line",
		"/orders/torn/config: left out: the node is not a job's configuration")

	_, err = load(server.Addr, "orders", "app:wrong", time.Minute)
	wantError(t, err, "--digest-file")
	_, err = load(server.Addr, "order", "", time.Minute)
	wantError(t, err, "has no ElasticJob job under /order;")

	silent := zktest.NewProxy(t, server.Addr)
	silent.Stall()
	_, err = load(silent.Addr, "orders", "", 100*time.Millisecond)
	wantError(t, err, "no answer from ZooKeeper")
}
