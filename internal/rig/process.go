package rig

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// Alive says whether a process exists and is no zombie, or has a thread that is none.
func Alive(pid int) bool {
	const threads = 17
	fields := Stat(pid)
	return len(fields) > threads && (fields[0] != "Z" && fields[0] != "X" || fields[threads] != "1" && fields[threads] != "0")
}

// State is a process's letter in ps, or "" if there is no such process.
func State(pid int) string {
	if fields := Stat(pid); len(fields) > 0 {
		return fields[0]
	}
	return ""
}

// Stat gives the fields of /proc/PID/stat from the third, the state, on.
func Stat(pid int) []string {
	data, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return nil
	}
	return strings.Fields(string(data[bytes.LastIndexByte(data, ')')+1:]))
}

// Children lists a process's children.
func Children(pid int) []int {
	files, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	var children []int
	for _, file := range files {
		data, _ := os.ReadFile(file) // the thread may have ended
		for field := range strings.FieldsSeq(string(data)) {
			if child, err := strconv.Atoi(field); err == nil {
				children = append(children, child)
			}
		}
	}
	return children
}

// Send signals a process, which is free to have ended already.
func Send(pid int, signal syscall.Signal) {
	if pid > 0 {
		_ = syscall.Kill(pid, signal)
	}
}

// killBelow kills all below a stopped subreaper, which inherits what each death orphans.
func killBelow(pid int) {
	var before []int
	Within(Patience, func() bool {
		children := Children(pid)
		settled := slices.Equal(children, before) && !slices.ContainsFunc(children, Alive)
		for _, child := range children {
			Send(child, syscall.SIGKILL)
		}
		before = children
		return settled
	})
}

// runningFrom lists the processes whose executable is, or was, inside dir.
func runningFrom(dir string) []int {
	entries, _ := os.ReadDir("/proc")
	var pids []int
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		if exe, _ := os.Readlink(filepath.Join("/proc", entry.Name(), "exe")); strings.HasPrefix(exe, dir+"/") {
			pids = append(pids, pid)
		}
	}
	return pids
}

// DiskUsage adds up the files below dir, which may change meanwhile.
func DiskUsage(dir string) (size int64, files int) {
	_ = filepath.Walk(dir, func(_ string, info os.FileInfo, err error) error {
		if err == nil && info.Mode().IsRegular() {
			size, files = size+info.Size(), files+1
		}
		return nil
	})
	return size, files
}
