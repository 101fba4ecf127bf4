package launch

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strconv"

	"ejd/pkg/account"
	"ejd/pkg/exec"
)

// identity is a user that commands run as.
type identity struct {
	name, home string
	startDir   string // home, or / where that is not a folder
	ids        exec.User
}

// account returns the named user; with no name, the agent's own.
func (b *Builder) account(name string) (*identity, error) {
	return b.accounts.get(name, b.now, func() (*identity, error) { return findAccount(name, b.uid) })
}

func findAccount(name string, agentUID uint32) (*identity, error) {
	own := strconv.FormatUint(uint64(agentUID), 10)
	u, err := account.Find(cmp.Or(name, own))
	switch unknown := errors.Is(err, account.ErrUnknown); {
	case unknown && (name == "" || name == own):
		// Containers often run under a uid that has no name.
		return &identity{name: own, home: "/", startDir: "/", ids: exec.User{UID: agentUID}}, nil
	case unknown:
		return nil, fmt.Errorf("%w; add the user, or correct the job's user or the agent's default_user", err)
	case err != nil:
		return nil, err
	case u.UID != agentUID && agentUID != 0:
		return nil, fmt.Errorf("only root can run a command as user %q, and ejd runs as uid %s; run ejd as root, or remove the job's user or the agent's default_user", name, own)
	}
	who := &identity{name: u.Name, home: cmp.Or(u.Home, "/"), startDir: "/", ids: exec.User{UID: u.UID, GID: u.GID, Groups: u.Groups}}
	if info, err := os.Stat(who.home); err == nil && info.IsDir() {
		who.startDir = who.home
	}
	return who, nil
}
