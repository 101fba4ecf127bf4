package daemon

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"ejd/pkg/config"
	"ejd/pkg/localreg"
	"ejd/pkg/registry"
	"ejd/pkg/secret"
	"ejd/pkg/shard"
	"ejd/pkg/zkreg"
)

// ErrNoCluster means that the registry is empty.
var ErrNoCluster = errors.New("no agent has run here yet; start one with `ejd agent`")

const registryFile = "registry.db"

// access opens sessions on whichever registry is configured, with the cluster's
// secret. It is the one place that knows there are two.
type access struct {
	config *config.Config
	log    *slog.Logger
	now    func() time.Time

	local *localreg.Registry
	// made says that this process made the secret, and has not yet seen it accepted.
	made bool

	// secret is the first that was read or made. It is set once known is closed.
	secret secret.Secret
	known  chan struct{}
	// replaced is called if the file turns out to hold another secret later.
	replaced func()
}

func newAccess(c *config.Config, log *slog.Logger, now func() time.Time) *access {
	return &access{config: c, log: log, now: now, known: make(chan struct{}), replaced: func() {}}
}

// Secret waits for the cluster's secret, which the first agent of a namespace makes
// only once it has reached ZooKeeper.
func (a *Agent) Secret(ctx context.Context) (secret.Secret, error) {
	select {
	case <-a.access.known:
		return a.access.secret, nil
	case <-ctx.Done():
		return secret.Secret{}, ctx.Err()
	}
}

// open makes one attempt at a session. found says that a cluster may be founded.
func (x *access) open(ctx context.Context, found bool, notify func(registry.Event)) (registry.Session, error) {
	s, err := secret.Read(x.config.SecretFile)
	if errors.Is(err, fs.ErrNotExist) {
		s, err = x.makeSecret(ctx, found)
	}
	if err != nil {
		return nil, err
	}
	select {
	case <-x.known:
	default:
		x.secret = s
		close(x.known)
	}
	session, exists, err := x.connect(ctx, s.ZooKeeperPassword(), notify)
	switch {
	case errors.Is(err, registry.ErrDenied) && x.made:
		// Another host founded the cluster in the same moment.
		x.made = false
		return nil, errors.Join(os.Remove(x.config.SecretFile), x.copyAdvice("there is no secret in"))
	case errors.Is(err, registry.ErrDenied):
		return nil, x.copyAdvice("the cluster does not accept the secret in")
	case err != nil:
		return nil, err
	case !exists && !found:
		return nil, errors.Join(ErrNoCluster, session.Close())
	case s.Token() != x.secret.Token():
		x.replaced()
	}
	x.made = x.made && !exists
	return session, nil
}

func (x *access) copyAdvice(problem string) error {
	return fmt.Errorf("%s %s. The namespace /%s belongs to a cluster already: copy the secret_file of any host in that cluster (/etc/ejd/secret by default) to %[2]s, with mode 0600",
		problem, x.config.SecretFile, x.config.ZooKeeper.Namespace)
}

// makeSecret makes the secret, but only for a namespace that has none yet.
func (x *access) makeSecret(ctx context.Context, found bool) (secret.Secret, error) {
	if x.clustered() {
		session, exists, err := x.connect(ctx, "", func(registry.Event) {})
		if err == nil {
			err = session.Close()
		}
		if exists || errors.Is(err, registry.ErrDenied) {
			// Another agent of this host may have founded the cluster meanwhile.
			if s, err := secret.Read(x.config.SecretFile); err == nil {
				return s, nil
			}
			return secret.Secret{}, x.copyAdvice("there is no secret in")
		}
		if err != nil {
			return secret.Secret{}, err
		}
	}
	if !found {
		return secret.Secret{}, ErrNoCluster
	}
	s := secret.New()
	err := s.Write(x.config.SecretFile)
	if errors.Is(err, fs.ErrExist) {
		return secret.Read(x.config.SecretFile)
	}
	if x.made = err == nil; x.made && x.clustered() {
		x.log.Info("made the cluster's secret; copy it to every other host", "file", x.config.SecretFile)
	}
	return s, err
}

func (x *access) clustered() bool { return len(x.config.ZooKeeper.Servers) > 0 }

// connect opens a session, and says whether a cluster is there.
func (x *access) connect(ctx context.Context, password string, notify func(registry.Event)) (session registry.Session, exists bool, err error) {
	if x.clustered() {
		session, err = x.connectZooKeeper(ctx, password, notify)
	} else {
		session, err = x.connectLocal(ctx, notify)
	}
	if err != nil {
		return nil, false, err
	}
	_, err = session.Get(ctx, shard.FormatPath, false)
	if err != nil && !errors.Is(err, registry.ErrNoNode) {
		return nil, false, errors.Join(err, session.Close())
	}
	return session, err == nil, nil
}

func (x *access) connectZooKeeper(ctx context.Context, password string, notify func(registry.Event)) (registry.Session, error) {
	zk := x.config.ZooKeeper
	tls, err := x.config.ZooKeeperTLS()
	if err != nil {
		return nil, err
	}
	return zkreg.New(zkreg.Options{
		Servers: zk.Servers, Namespace: zk.Namespace, SessionTimeout: zk.SessionTimeout, Password: password, TLS: tls, Logger: x.log,
	}).Open(ctx, notify)
}

func (x *access) connectLocal(ctx context.Context, notify func(registry.Event)) (registry.Session, error) {
	if x.local == nil {
		local, err := localreg.Open(filepath.Join(x.config.StateDir, registryFile), x.now)
		if err != nil {
			return nil, fmt.Errorf("open the embedded registry: %w", err)
		}
		x.local = local
	}
	return x.local.Open(ctx, notify)
}

func (x *access) close() error {
	if x.local == nil {
		return nil
	}
	return x.local.Close()
}
