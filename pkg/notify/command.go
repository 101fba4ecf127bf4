package notify

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"syscall"
	"time"
)

// exitRefused is EX_DATAERR of sysexits.h.
const exitRefused = 65

// runCommand hands the message over as data: JSON on standard input, and variables.
func runCommand(ctx context.Context, argv []string, m Message) *failure {
	input, err := json.Marshal(m.document())
	if err != nil {
		return &failure{reason: err.Error(), refused: true}
	}
	if len(argv) == 1 {
		argv = []string{"/bin/sh", "-c", argv[0]}
	}
	var printed firstBytes
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(append(input, '\n')), &printed, &printed
	cmd.Env = []string{"EJD_EVENT=" + string(m.Event), "EJD_JOB_NAME=" + m.Job, "EJD_SUMMARY=" + m.Summary(), "EJD_TEXT=" + m.plainText()}
	for _, name := range []string{"PATH", "HOME", "USER", "LOGNAME", "LANG", "LC_ALL", "TZ"} {
		if value, set := os.LookupEnv(name); set {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = time.Second // for a child left in the background, which holds the pipe

	err = cmd.Run()
	if err == nil || errors.Is(err, exec.ErrWaitDelay) {
		return nil
	}
	// Problems are shared through the registry, which is to hold no command.
	if _, named := errors.AsType[*fs.PathError](err); named || errors.Is(err, exec.ErrNotFound) {
		err = errors.Unwrap(err)
	}
	return &failure{
		reason:  fmt.Sprintf("its command failed: %v", err),
		printed: string(printed),
		refused: cmd.ProcessState.ExitCode() == exitRefused,
	}
}

// firstBytes keeps the start of what is written to it.
type firstBytes []byte

func (b *firstBytes) Write(p []byte) (int, error) {
	*b = append(*b, p[:min(len(p), maxReply-len(*b))]...)
	return len(p), nil
}
