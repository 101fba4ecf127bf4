package daemon

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"ejd/pkg/config"
	"ejd/pkg/registry"
	"ejd/pkg/secret"
	"ejd/pkg/shard"
)

// Dial opens a session for a client that has no agent to ask. Closing it releases everything.
func Dial(ctx context.Context, c *config.Config) (registry.Session, secret.Secret, error) {
	x := newAccess(c, slog.New(slog.DiscardHandler), time.Now)
	if !x.clustered() {
		if err := refuseEmbedded(c); err != nil {
			return nil, secret.Secret{}, err
		}
		if _, err := os.Stat(filepath.Join(c.StateDir, registryFile)); errors.Is(err, fs.ErrNotExist) {
			return nil, secret.Secret{}, ErrNoCluster
		}
	}
	session, err := x.open(ctx, false, func(registry.Event) {})
	if err != nil {
		return nil, secret.Secret{}, errors.Join(err, x.close())
	}
	return dialled{session, x}, x.secret, nil
}

type dialled struct {
	registry.Session
	access *access
}

func (d dialled) Close() error { return errors.Join(d.Session.Close(), d.access.close()) }

// Survey reads an overview of one job, or with "" all, from the registry.
func Survey(ctx context.Context, session registry.Session, job string) (*shard.Overview, error) {
	node, err := session.Get(ctx, shard.FormatPath, false)
	if errors.Is(err, registry.ErrNoNode) {
		return nil, ErrNoCluster
	}
	if err != nil {
		return nil, err
	}
	if err := shard.Decode[shard.Format](node.Data).Check(); err != nil {
		return nil, err
	}
	surveyor := shard.NewSurveyor(job)
	for {
		overview, reads := surveyor.Step()
		if overview != nil {
			return overview, nil
		}
		found, err := fetch(ctx, session, reads)
		if err != nil {
			return nil, err
		}
		for i := range found {
			surveyor.Found(&found[i])
		}
	}
}
