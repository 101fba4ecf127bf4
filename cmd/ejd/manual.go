//go:build manual

package main

import (
	"errors"
	"log"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"
)

// Built with the tag manual, this package writes ejd's manual pages and shell
// completions instead. That keeps a Markdown renderer out of the product.
func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: go run -tags manual ./cmd/ejd SHARE-DIR")
	}
	if err := writeManual(newRootCommand(), os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func writeManual(root *cobra.Command, share string) error {
	root.InitDefaultCompletionCmd()
	root.DisableAutoGenTag = true
	var errs []error
	folder := func(path string) string {
		dir := filepath.Join(share, path)
		errs = append(errs, os.MkdirAll(dir, 0o755))
		return dir
	}
	header := &doc.GenManHeader{Section: "1", Source: "ejd " + version(), Manual: "ejd manual"}
	err := errors.Join(
		doc.GenManTree(root, header, folder("man/man1")),
		root.GenBashCompletionFileV2(folder("bash-completion/completions")+"/ejd", true),
		root.GenZshCompletionFile(folder("zsh/site-functions")+"/_ejd"),
		root.GenFishCompletionFile(folder("fish/vendor_completions.d")+"/ejd.fish", true),
	)
	return errors.Join(append(errs, err)...)
}
