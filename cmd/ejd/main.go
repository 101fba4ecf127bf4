//go:build !manual

// Ejd runs scheduled, sharded jobs on one host or on a ZooKeeper cluster.
package main

import "os"

func main() {
	os.Exit(execute(newRootCommand(), os.Args[1:]))
}
