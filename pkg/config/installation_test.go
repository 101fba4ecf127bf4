package config

import (
	"errors"
	"io/fs"
	"os"
	"runtime"
	"testing"

	"golang.org/x/sys/unix"
)

// userHost is an ordinary user who owns none of the files.
func userHost(t *testing.T) host {
	h := testHost(t)
	h.uid = os.Geteuid() + 1
	return h
}

func startAgent(t *testing.T, stateDir string) {
	t.Helper()
	must(t, os.MkdirAll(stateDir, StateDirMode))
	listener, err := (&Config{StateDir: stateDir}).Listen(t.Context())
	must(t, err)
	t.Cleanup(func() { listener.Close() })
}

func TestAUserGetsFoldersOfTheirOwn(t *testing.T) {
	h := userHost(t)
	equal(t, h.run(t, "status").StateDir, h.own.stateDir)

	write(t, h.system.file(), "default_user: ejd")
	c := h.run(t, "agent")
	equal(t, []string{c.File, c.DefaultUser, c.StateDir, c.JobsDir}, []string{"", "", h.own.stateDir, h.own.jobsDir()})

	write(t, h.own.file(), "name: mine")
	equal(t, h.run(t, "agent").Name, "mine")
	equal(t, h.run(t, "validate").JobsDir, h.own.jobsDir())
}

func TestXDGFolders(t *testing.T) {
	t.Setenv("HOME", "/home/a")
	t.Setenv("XDG_STATE_HOME", "/elsewhere")
	equal(t, xdgDir("XDG_STATE_HOME", ".local/state"), "/elsewhere/ejd")
	t.Setenv("XDG_STATE_HOME", "relative")
	equal(t, xdgDir("XDG_STATE_HOME", ".local/state"), "/home/a/.local/state/ejd")
}

func TestAUserWithNoHomeMustNameTheFolders(t *testing.T) {
	h := userHost(t)
	h.own = installation{}
	if _, err := h.load(commandLine(t, "agent")); err == nil {
		t.Error("an agent with no folders was accepted")
	}
	equal(t, h.run(t, "agent --jobs-dir /j --state-dir /s").SecretFile, "/s/secret")
}

func TestAServiceAccountGetsTheSystemsFolders(t *testing.T) {
	h := testHost(t)
	must(t, os.Mkdir(h.system.stateDir, StateDirMode))
	if h.uid = os.Geteuid(); h.uid == 0 {
		h.uid = 65534
		must(t, os.Chown(h.system.stateDir, h.uid, -1))
	}
	equal(t, h.run(t, "agent").StateDir, h.system.stateDir)
}

func TestAClientFindsTheNearestRunningAgent(t *testing.T) {
	h := userHost(t)
	elsewhere, samples := t.TempDir(), t.TempDir()
	write(t, h.system.file(), "state_dir: "+elsewhere)
	write(t, h.program, "")
	write(t, h.program+".yaml", "state_dir: "+samples)
	equal(t, h.run(t, "status").StateDir, elsewhere)

	must(t, os.MkdirAll(h.own.jobsDir(), 0o755))
	equal(t, h.run(t, "status").StateDir, h.own.stateDir)

	for _, stateDir := range []string{elsewhere, h.own.stateDir, samples} {
		startAgent(t, stateDir)
		equal(t, h.run(t, "status").StateDir, stateDir)
	}
	equal(t, h.run(t, "status --state-dir /named").StateDir, "/named")
	equal(t, h.run(t, "status --zk zk:2181").StateDir, h.own.stateDir)
	equal(t, h.run(t, "agent").StateDir, h.own.stateDir)

	h.uid = 0
	equal(t, h.run(t, "status").StateDir, samples)
	equal(t, h.run(t, "agent").StateDir, elsewhere)
}

func TestAMistakeInAUsersFileDoesNotLeadToTheSystemsAgent(t *testing.T) {
	h := userHost(t)
	startAgent(t, h.system.stateDir)
	write(t, h.own.file(), "namee: a")
	if c, err := h.load(commandLine(t, "stop")); err == nil {
		t.Errorf("got the agent of %s", c.StateDir)
	}
}

func TestAnUnreadableSystemFile(t *testing.T) {
	h := userHost(t)
	write(t, h.system.file(), "name: system")
	must(t, os.Chmod(h.system.file(), 0))
	// Root would read it regardless. The thread that gives up that power ends with the test.
	runtime.LockOSThread()
	must(t, unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &new([2]unix.CapUserData)[0]))

	equal(t, h.run(t, "agent").StateDir, h.own.stateDir)
	equal(t, h.run(t, "status").StateDir, h.system.stateDir)
	h.uid = 0
	if _, err := h.load(commandLine(t, "agent")); !errors.Is(err, fs.ErrPermission) {
		t.Errorf("the system's own agent: got %v, want a refusal", err)
	}
}

func TestWhereTheSecretGoes(t *testing.T) {
	h := testHost(t)
	shared, lone := h.system.configDir+"/secret", t.TempDir()
	equal(t, h.run(t, "agent --zk zk:2181 --state-dir /a --name a").SecretFile, shared)
	equal(t, h.run(t, "agent --zk zk:2181 --state-dir /b --name b").SecretFile, shared)
	equal(t, h.run(t, "status --state-dir /b").SecretFile, shared)

	equal(t, h.run(t, "agent --state-dir "+lone).SecretFile, lone+"/secret")
	write(t, lone+"/secret", "")
	equal(t, h.run(t, "status --state-dir "+lone).SecretFile, lone+"/secret")
}
