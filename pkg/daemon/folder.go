package daemon

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/google/renameio/v2"

	"ejd/pkg/config"
	"ejd/pkg/exec"
)

const (
	stateFile   = "agent.json"
	stateFormat = 1
	// keptSessions is more than can be alive at once: each dies within its timeout.
	keptSessions = 16
)

// folder is the state folder, locked. An agent holds two locks, and a clean-up just
// the second, so that an agent refuses to join another yet waits for a clean-up.
type folder struct {
	config *config.Config
	locks  []*os.File
	state  folderState
}

type folderState struct {
	Format int `json:"format"`
	// Cluster names the ZooKeeper namespace that the folder has been part of.
	Cluster string `json:"cluster,omitempty"`
	// Sessions were opened by Place: this very folder, and not a copy, in this boot.
	Place    string   `json:"place"`
	Sessions []string `json:"sessions"`
}

var errLocked = errors.New("locked")

// takeFolder takes the state folder for an agent.
func takeFolder(ctx context.Context, c *config.Config) (*folder, error) {
	if _, err := os.Stat(c.StateDir); errors.Is(err, fs.ErrNotExist) {
		if err := errors.Join(os.MkdirAll(c.StateDir, config.StateDirMode), os.Chmod(c.StateDir, config.StateDirMode)); err != nil {
			return nil, fmt.Errorf("make the state folder: %w", err)
		}
	}
	f := &folder{config: c}
	err := f.lock(ctx, "agent.lock", time.Second)
	if err == nil {
		err = f.take(ctx, 2*cleanupTime)
	}
	if errors.Is(err, errLocked) {
		err = fmt.Errorf("another agent is using the state folder %s; give each agent its own with --state-dir", c.StateDir)
	}
	if err != nil {
		return nil, errors.Join(err, f.close())
	}
	return f, nil
}

func (f *folder) take(ctx context.Context, patience time.Duration) (err error) {
	if err := f.lock(ctx, "work.lock", patience); err != nil {
		return err
	}
	if err := refuseEmbedded(f.config); err != nil {
		return err
	}
	if f.state, err = readState(f.config.StateDir); err != nil {
		return err
	}
	if place := exec.PlaceOf(f.locks[len(f.locks)-1]); place != f.state.Place {
		f.state.Place, f.state.Sessions = place, nil
	}
	return nil
}

func (f *folder) lock(ctx context.Context, name string, patience time.Duration) error {
	file, err := os.OpenFile(filepath.Join(f.config.StateDir, name), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return fmt.Errorf("lock the state folder: %w", err)
	}
	f.locks = append(f.locks, file)
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if !errors.Is(err, syscall.EWOULDBLOCK) {
			return err
		}
		if !sleep(ctx, 5*time.Millisecond) {
			return errLocked
		}
	}
}

func readState(dir string) (state folderState, err error) {
	path := filepath.Join(dir, stateFile)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return state, nil
	}
	if err != nil {
		return state, err
	}
	if err := json.Unmarshal(data, &state); err != nil {
		return state, fmt.Errorf("%s is damaged (%w); delete it, and the agent makes another", path, err)
	}
	if state.Format > stateFormat {
		return state, fmt.Errorf("%s has format %d, and this ejd knows only %d: upgrade it", path, state.Format, stateFormat)
	}
	return state, nil
}

// refuseEmbedded keeps a member of a cluster off the embedded registry, where it
// would run every job a second time.
func refuseEmbedded(c *config.Config) error {
	if len(c.ZooKeeper.Servers) > 0 {
		return nil
	}
	state, err := readState(c.StateDir)
	if err == nil && state.Cluster != "" {
		return fmt.Errorf("the state folder %s belongs to the cluster at %s, and no ZooKeeper servers are configured. "+
			"Set zookeeper.servers or --zk; or, if this host has left that cluster for good, delete %s",
			c.StateDir, state.Cluster, filepath.Join(c.StateDir, stateFile))
	}
	return err
}

func (f *folder) sessions() []string { return f.state.Sessions }

// note remembers a session before it makes any node.
func (f *folder) note(session string) error {
	f.state.Format = stateFormat
	f.state.Sessions = append(f.state.Sessions[max(0, len(f.state.Sessions)+1-keptSessions):], session)
	if zk := f.config.ZooKeeper; len(zk.Servers) > 0 {
		f.state.Cluster = strings.Join(zk.Servers, ",") + "/" + zk.Namespace
	}
	data, err := json.Marshal(f.state)
	if err != nil {
		return err
	}
	return renameio.WriteFile(filepath.Join(f.config.StateDir, stateFile), data, 0o600, renameio.WithTempDir(f.config.StateDir))
}

func (f *folder) close() (err error) {
	for _, file := range f.locks {
		err = errors.Join(err, file.Close())
	}
	return err
}
