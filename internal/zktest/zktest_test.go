package zktest_test

import (
	"strings"
	"testing"
	"time"

	"ejd/internal/zktest"
)

// The tests of pkg/zkreg use the rest of this package.

func TestAMissingZooKeeperSaysHowToInstallIt(t *testing.T) {
	t.Setenv("ZOOKEEPER_HOME", t.TempDir())
	if _, err := zktest.Launch(zktest.Options{}); err == nil || !strings.Contains(err.Error(), "apt-get install zookeeper") {
		t.Errorf("got %v", err)
	}
}

func TestCountersCanBeReadThroughADelay(t *testing.T) {
	server := zktest.Start(t)
	proxy := zktest.NewProxy(t, server.Addr)
	proxy.Delay(50 * time.Millisecond)
	began := time.Now()
	nodes, err := (&zktest.Server{Addr: proxy.Addr}).Counter("zk_znode_count")
	if took := time.Since(began); err != nil || nodes == 0 || took < 100*time.Millisecond {
		t.Errorf("%d nodes after %v, %v", nodes, took, err)
	}
	server.Kill()
	if mode := server.Mode(); mode != "" {
		t.Errorf("a dead server is %s", mode)
	}
}
