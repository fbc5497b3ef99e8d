package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// Create makes a profile, empty or as a clone of source. A clone takes config.yaml, .env,
// SOUL.md and skills, less the bot tokens, whose names it returns.
func (p Profiles) Create(name string, source *Home, isCommand func(string) bool) (home Home, leftOut []string, err error) {
	if home, err = p.vacant(name, isCommand); err != nil {
		return home, nil, err
	}
	if err := os.MkdirAll(filepath.Dir(home.Dir), 0o700); err != nil {
		return home, nil, err
	}
	// Built aside, so that a failure leaves no half of a profile that runs on defaults.
	dir, err := os.MkdirTemp(filepath.Dir(home.Dir), ".new-")
	if err != nil {
		return home, nil, err
	}
	defer os.RemoveAll(dir)
	for _, folder := range []string{"memories", "skills", "logs", "workspace", "cron"} {
		if err := os.Mkdir(filepath.Join(dir, folder), 0o700); err != nil {
			return home, nil, err
		}
	}
	if source != nil {
		if leftOut, err = clone(*source, Home{Dir: dir}); err != nil {
			return home, nil, fmt.Errorf("clone %s: %w", source.Profile, err)
		}
	}
	return home, leftOut, os.Rename(dir, home.Dir)
}

func clone(source, target Home) (leftOut []string, err error) {
	files, err := readFiles(source)
	if err != nil {
		return nil, err
	}
	if leftOut, err = files.dropBotTokens(); err != nil {
		return nil, err
	}
	for _, file := range []textFile{files.file, files.dotenv} {
		if file.path = target.Path(filepath.Base(file.path)); file.text != "" {
			if err := file.save(true); err != nil {
				return nil, err
			}
		}
	}
	for _, name := range []string{"SOUL.md", "skills"} {
		if err := copyPrivately(source.Path(name), target.Path(name), nil); err != nil {
			return nil, err
		}
	}
	return leftOut, nil
}

// isBotToken reports whether a variable or key lets its holder be this profile's bot.
// Two profiles that share one would take each other's messages.
func isBotToken(path []string) bool {
	name := path[len(path)-1]
	inPlatform := slices.ContainsFunc(path[:len(path)-1], func(key string) bool {
		return fold(key) == "platforms" || hasWord(platformPrefixes, strings.ToUpper(key))
	})
	name = strings.ToUpper(name)
	return namesCredential(name) && (inPlatform && fold(path[0]) != "mcp_servers" ||
		hasPrefixIn(platformPrefixes, name) || strings.Contains(name, "BOT_TOKEN"))
}

func (e *editor) dropBotTokens() (dropped []string, err error) {
	var held string // the values of the dropped keys, which may refer to variables
	for {
		doc, err := openDocument(e.file)
		if err != nil {
			return nil, err
		}
		var token []string
		doc.tree.walk(nil, func(path []string, n *node) {
			if token == nil && n.kind == yaml.ScalarNode && !n.blank() && isBotToken(path) {
				token, held = slices.Clone(path), held+n.text
			}
		})
		if token == nil {
			break
		}
		for i := range token {
			token[i], _ = properKey(keysIn(token[:i]), token[i])
		}
		if doc.value(token) == nil {
			return nil, fmt.Errorf("%s takes %s from an anchor; move it to .env first", e.file.path, dotted(token))
		}
		if e.file, err = doc.unset(token); err != nil {
			return nil, err
		}
		dropped = append(dropped, dotted(token))
	}
	assignments, err := scanDotenv(e.dotenv)
	if err != nil {
		return nil, err
	}
	unwanted := func(a assignment) bool {
		return a.value != "" && (isBotToken([]string{a.name}) || strings.Contains(held, "${"+a.name+"}"))
	}
	for _, a := range slices.Backward(assignments) { // a token may refer to an earlier variable
		if unwanted(a) {
			dropped, held = append(dropped, a.name), held+a.value
		}
	}
	e.dotenv, err = dropVariables(e.dotenv, unwanted)
	e.dotenv.text = strings.Join(slices.DeleteFunc(slices.Collect(strings.Lines(e.dotenv.text)), func(line string) bool {
		comment, isComment := strings.CutPrefix(strings.TrimSpace(line), "#")
		a, problem := scanAssignment(comment, 0)
		return isComment && problem == "" && unwanted(a)
	}), "")
	slices.Sort(dropped)
	return slices.Compact(dropped), err
}

// copyPrivately copies a file or folder for its owner alone. It follows links, so that an
// edit in the clone never changes the source.
func copyPrivately(from, to string, ancestors []fs.FileInfo) error {
	info, err := os.Stat(from)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case info.Mode().IsRegular():
		data, err := os.ReadFile(from)
		if err != nil {
			return err
		}
		return os.WriteFile(to, data, 0o600|info.Mode().Perm()&0o100)
	case !info.IsDir():
		return nil
	case slices.ContainsFunc(ancestors, func(a fs.FileInfo) bool { return os.SameFile(a, info) }) || len(ancestors) > 32:
		return fmt.Errorf("%s links to a folder that holds it; remove the link", from)
	}
	entries, err := os.ReadDir(from)
	if err == nil {
		err = os.MkdirAll(to, 0o700)
	}
	for _, entry := range entries {
		if err == nil {
			err = copyPrivately(filepath.Join(from, entry.Name()), filepath.Join(to, entry.Name()), append(ancestors, info))
		}
	}
	return err
}
