// Package config gathers the agent's settings from flags, the environment and a
// file, and works out which agent on this host a command means.
package config

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"os"
	"slices"
	"time"

	"ejd/pkg/job"
	"ejd/pkg/jobdir"
	"ejd/pkg/notify"
)

// Config is every setting, checked, with defaults filled in and paths made absolute.
type Config struct {
	File string // where it was read from; empty if there was no file

	Name              string
	Host              string
	Labels            map[string]string // with name and host
	JobsDir           string
	StateDir          string
	SecretFile        string
	Timezone          string
	DefaultUser       string // empty: the agent's own user, which need not have a name
	MaxRunning        int
	DrainTimeout      time.Duration // zero: let commands finish
	ReconcileInterval time.Duration
	MaxClockSkew      time.Duration

	Log       Log
	History   History
	ZooKeeper ZooKeeper
	Peer      Listener // empty: the address that reaches ZooKeeper
	HTTP      Listener // empty: off
	Notifiers map[string]notify.Config
	Notify    []string
}

// Log says what the agent logs, and how.
type Log struct {
	Level     slog.Level
	Format    string // text or json
	JobOutput bool
}

// History says how long finished runs are kept, and where else.
type History struct {
	Keep     time.Duration
	MaxSize  int64
	Postgres string
}

// ZooKeeper is the way to the cluster. With no servers the registry is the embedded one.
type ZooKeeper struct {
	Servers        []string // each host:port
	Namespace      string   // one path part, with no slash
	SessionTimeout time.Duration
	MaxPause       time.Duration
	TLS            TLS
}

// TLS names PEM files. CertFile and KeyFile are both set or both empty.
type TLS struct {
	CAFile   string
	CertFile string
	KeyFile  string
}

// Listener is a TCP address to serve on.
type Listener struct {
	Listen string
}

// JobFiles says where the job files are, and what they take from the configuration.
func (c *Config) JobFiles() jobdir.Options {
	// Never nil, which would turn off the check of notifiers' names.
	names := slices.AppendSeq([]string{}, maps.Keys(c.Notifiers))
	slices.Sort(names)
	return jobdir.Options{Dir: c.JobsDir, Defaults: job.Defaults{Timezone: c.Timezone, Notifiers: names}, DefaultUser: c.DefaultUser}
}

// Logger logs to w, at the configured level and in the configured format.
func (c *Config) Logger(w io.Writer) *slog.Logger {
	options := &slog.HandlerOptions{Level: c.Log.Level}
	if c.Log.Format == "json" {
		return slog.New(slog.NewJSONHandler(w, options))
	}
	return slog.New(slog.NewTextHandler(w, options))
}

// ZooKeeperTLS reads the files of zookeeper.tls. With none set it returns nil: no TLS.
func (c *Config) ZooKeeperTLS() (*tls.Config, error) {
	files := c.ZooKeeper.TLS
	if files == (TLS{}) {
		return nil, nil
	}
	client := &tls.Config{MinVersion: tls.VersionTLS12}
	if files.CAFile != "" {
		pem, err := os.ReadFile(files.CAFile)
		if err != nil {
			return nil, fmt.Errorf("zookeeper.tls.ca_file: %w", err)
		}
		client.RootCAs = x509.NewCertPool()
		if !client.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("zookeeper.tls.ca_file: %s holds no PEM certificate; export one from a Java trust store with keytool -exportcert -rfc", files.CAFile)
		}
	}
	if files.CertFile != "" {
		pair, err := tls.LoadX509KeyPair(files.CertFile, files.KeyFile)
		if err != nil {
			return nil, fmt.Errorf("zookeeper.tls: cannot use %s with the key %s: %w", files.CertFile, files.KeyFile, err)
		}
		client.Certificates = []tls.Certificate{pair}
	}
	return client, nil
}
