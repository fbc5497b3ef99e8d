// Package skillhub installs skills from outside, and audits those that are there.
package skillhub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"hermes/internal/config"
	"hermes/internal/guard/risk"
	"hermes/internal/llm/provider"
	"hermes/internal/ops/gitsource"
	"hermes/internal/store/skills"
)

const fetchTimeout = 2 * time.Minute

// Install describes one installation.
type Install struct {
	// Source is a folder, a SKILL.md or its URL, a git URL with perhaps #FOLDER, or OWNER/REPO[/FOLDER] on GitHub.
	Source string
	Pick   string // which one, where the source holds several
	Force  bool
}

// Run fetches a skill, scans it, and only then adds it. It returns the skill and its new folder.
func (i Install) Run(ctx context.Context, cfg *config.Config) (name, dir string, err error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	scratch, err := os.MkdirTemp("", "hermes-skill-")
	if err != nil {
		return "", "", err
	}
	defer os.RemoveAll(scratch)
	source, err := fetch(ctx, cfg, i.Source, scratch)
	if err != nil {
		return "", "", err
	}
	skill, err := i.pick(skills.Discover(source))
	if err != nil {
		return "", "", err
	}
	contents, err := skill.Read()
	if err = cmp.Or(skill.Broken, err, scanScripts(contents)); err == nil {
		dir, err = skills.NewLibrary(cfg).Add(skills.Key(skill.Name), "", contents, i.Force)
	}
	if errors.Is(err, skills.ErrSimilar) {
		err = fmt.Errorf("%w; --force installs it even so", err)
	}
	if err != nil {
		return "", "", fmt.Errorf("%s was not installed: %w", skill.Name, err)
	}
	return skill.Name, dir, nil
}

func (i Install) pick(found []skills.Skill) (skills.Skill, error) {
	var names []string
	for _, skill := range found {
		if i.Pick == "" && len(found) == 1 || skills.Key(skill.Name) == skills.Key(i.Pick) {
			return skill, nil
		}
		names = append(names, skill.Name)
	}
	if len(found) == 0 {
		return skills.Skill{}, fmt.Errorf("%s holds no %s", i.Source, skills.Main)
	}
	return skills.Skill{}, fmt.Errorf("choose one of its skills with --name: %s", strings.Join(names, ", "))
}

// scanScripts refuses a shell script with a command that no approval could allow. Running a script
// by name asks nothing, so this is the only look that it gets.
func scanScripts(contents skills.Contents) error {
	for name, data := range contents {
		text := skills.Decode(data)
		first, _, _ := strings.Cut(text, "\n")
		if path.Ext(name) != ".sh" && (!strings.HasPrefix(first, "#!") || !strings.Contains(first, "sh")) {
			continue
		}
		if verdict := new(risk.Policy).Command(text, risk.Place{Dir: "/srv/work", Home: "/home/user"}); verdict.Level() == risk.Hardline {
			return fmt.Errorf("%s is refused as dangerous or beyond analysis: %s", name, verdict[0].Reason)
		}
	}
	return nil
}

// fetch returns a local folder that holds the source, which may be under scratch.
func fetch(ctx context.Context, cfg *config.Config, source, scratch string) (string, error) {
	info, err := os.Stat(source)
	repository, isRemote := gitsource.Parse(source)
	switch bare, _, _ := strings.Cut(repository.Address, "?"); {
	case err == nil && info.IsDir():
		return filepath.Abs(source)
	case err == nil && strings.EqualFold(filepath.Base(source), skills.Main):
		return filepath.Abs(filepath.Dir(source))
	case !isRemote:
		return "", fmt.Errorf("%s is not a folder, a %s, or an address", source, skills.Main)
	case strings.Contains(source, "://") && strings.EqualFold(path.Ext(bare), ".md"):
		dir := filepath.Join(scratch, path.Base(path.Dir(bare))) // a skill with no name takes its folder's
		return dir, download(ctx, cfg, repository.Address, dir)
	}
	return repository.Clone(ctx, cfg, scratch)
}

func download(ctx context.Context, cfg *config.Config, address, dir string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return err
	}
	transport := &http.Transport{Proxy: func(r *http.Request) (*url.URL, error) { return provider.Proxy(cfg, "", r.URL) }}
	defer transport.CloseIdleConnections()
	response, err := (&http.Client{Transport: transport}).Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK || strings.HasPrefix(response.Header.Get("Content-Type"), "text/html") {
		return fmt.Errorf("the server answered %s with %s; give the address of the raw file", response.Status, response.Header.Get("Content-Type"))
	}
	data, err := io.ReadAll(io.LimitReader(response.Body, skills.MaxFileBytes+1))
	return cmp.Or(err, os.MkdirAll(dir, 0o700), os.WriteFile(filepath.Join(dir, skills.Main), data, 0o600))
}
