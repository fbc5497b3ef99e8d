// Command bench times hermes, and any peers, from outside against a scripted model server.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"text/tabwriter"
)

// figure is one row of the table. Its measure returns errNotApplicable for a program without the feature.
type figure struct {
	name, unit string
	measure    func(program) (float64, error)
}

func main() {
	if len(os.Args) == 2 && os.Args[1] == beServer {
		serveMCP()
		return
	}
	log.SetFlags(0)
	ours := flag.String("hermes", "bin/hermes", "our binary")
	python := flag.String("python-hermes", "", "the Python Hermes's `program`")
	pico := flag.String("picoclaw", "", "PicoClaw's `program`")
	only := flag.String("only", "", "measure only the figures whose name matches this `regexp`")
	flag.Parse()
	wanted, err := regexp.Compile(*only)
	if err != nil {
		log.Fatal(err)
	}

	programs := slices.DeleteFunc([]program{ourHermes(*ours), picoClaw(*pico), pythonHermes(*python)}, func(p program) bool { return p.path == "" })
	if len(programs) > 1 {
		// Peers call out by default.
		if err := keepToLoopback(); err != nil {
			log.Fatal("bench: peers run only in a network namespace, and none could be made: ", err)
		}
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', tabwriter.AlignRight)
	fmt.Fprint(table, "median\t")
	for i := range programs {
		programs[i].path, _ = filepath.Abs(programs[i].path)
		fmt.Fprint(table, programs[i].name, "\t")
	}
	failed := false
	large, larger := &history{sessions: 10_000}, &history{sessions: 100_000}
	for _, f := range figures(large, larger) {
		if !wanted.MatchString(f.name) {
			continue
		}
		fmt.Fprint(table, "\n", f.name, "\t")
		for _, p := range programs {
			switch value, err := f.measure(p); {
			case errors.Is(err, errNotApplicable):
				fmt.Fprint(table, "-\t")
			case err != nil:
				log.Printf("%s, %s: %v", p.name, f.name, err)
				fmt.Fprint(table, "failed\t")
				failed = true
			case f.unit == "ms":
				fmt.Fprintf(table, "%.2f ms\t", value)
			case f.unit == "MiB":
				fmt.Fprintf(table, "%.1f MiB\t", value)
			default:
				fmt.Fprintf(table, "%.0f %s\t", value, f.unit)
			}
		}
	}
	fmt.Fprintln(table)
	table.Flush()
	large.remove()
	larger.remove()
	if failed {
		os.Exit(1)
	}
}
