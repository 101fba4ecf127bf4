package daemon

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"ejd/pkg/exec"
)

// cleanupTime bounds a clean-up. What it leaves, the next agent does, or the session's expiry.
const cleanupTime = 5 * time.Second

// Cleanup frees what a dead agent held, so that others take over at once: it sees
// the trees dead, records their endings, gives back the claims that never started,
// and ends the session. It does nothing if an agent has the state folder.
func Cleanup(ctx context.Context, o Options) error {
	ctx, cancel := context.WithTimeout(ctx, cleanupTime)
	defer cancel()
	folder := &folder{config: o.Config}
	err := folder.take(ctx, time.Second)
	if errors.Is(err, errLocked) || errors.Is(err, fs.ErrNotExist) || (err == nil && len(folder.sessions()) == 0) {
		return folder.close()
	}
	if err != nil {
		return errors.Join(err, folder.close())
	}
	leftovers, err := exec.Sweep(ctx, o.Config.StateDir)
	if err != nil {
		return errors.Join(err, folder.close())
	}
	a, err := open(o, folder, "")
	if err != nil {
		return errors.Join(err, folder.close())
	}
	a.inherit(leftovers)
	if err := a.Run(ctx); err != nil {
		return errors.Join(fmt.Errorf("the session is left to expire: %w (%s)", err, a.Health().Trouble), a.Close())
	}
	return a.Close()
}
