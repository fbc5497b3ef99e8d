package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"hermes/internal/agent/compress"
	"hermes/internal/guard/quote"
	"hermes/internal/host"
	"hermes/internal/tool"
	"hermes/internal/turn"
)

const (
	maxReferences = 50
	folderEntries = 200
	maxCommits    = 10
	fileLines     = 1 << 20 // read_file applies its own limits
)

var (
	referencePattern = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?:^|[^\w/@.])(@(?:(diff|staged)\b|(file|folder|git|url):("[^"\n]+"(?::[\d-]+)?|[^\s，。；：！？、）]+)))`)
	})
	linesPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`:(\d{1,9})(?:-(\d{1,9}))?$`) })
)

// references returns what the @ references in text stand for, as a block to add to the message.
// Each is a call through the gate, so it reaches no further than the model could.
func (r *run) references(ctx context.Context, text string) (string, error) {
	if !strings.Contains(text, "@") {
		return "", nil
	}
	var blocks, seen []string
	for _, match := range referencePattern().FindAllStringSubmatch(text, maxReferences) {
		const punctuation = ".,;:!?)]}'"
		name := strings.TrimRight(match[1], punctuation)
		if slices.Contains(seen, name) {
			continue
		}
		seen = append(seen, name)
		var content string
		call, err := r.referenceCall(ctx, match[2]+match[3], strings.TrimRight(match[4], punctuation))
		if err == nil {
			outcome, unrecorded := r.call(ctx, call)
			if unrecorded != nil {
				return "", unrecorded
			}
			content, err = referenceText(outcome)
		}
		if err != nil {
			content = "Not attached: " + err.Error()
			r.notice(name + " was not attached: " + err.Error())
		}
		blocks = append(blocks, name+"\n"+content)
	}
	if blocks == nil {
		return "", nil
	}
	attached := "--- Attached Context ---\n\n" + strings.Join(blocks, "\n\n")
	tokens := compress.Tokens(attached)
	switch window := r.Model.ContextWindow(ctx, tokens); {
	case tokens > window/2:
		r.notice(fmt.Sprintf("no @ reference was attached: at about %d tokens they are over half of the model's window (%d)", tokens, window))
		return "", nil
	case tokens > window/4:
		r.notice(fmt.Sprintf("the @ references take about %d tokens, over a quarter of the model's window (%d)", tokens, window))
	}
	return attached, nil
}

func (r *run) referenceCall(ctx context.Context, kind, target string) (call turn.ToolCall, err error) {
	var args struct {
		Command string   `json:"command,omitempty"`
		Path    string   `json:"path,omitempty"`
		Pattern string   `json:"pattern,omitempty"`
		Target  string   `json:"target,omitempty"`
		URLs    []string `json:"urls,omitempty"`
		Offset  int      `json:"offset,omitempty"`
		Limit   int      `json:"limit,omitempty"`
	}
	switch kind {
	case "diff":
		call.Name, args.Command = "terminal", "git diff --no-ext-diff"
	case "staged":
		call.Name, args.Command = "terminal", "git diff --no-ext-diff --staged"
	case "git":
		count, _ := strconv.Atoi(target)
		if count < 1 || count > maxCommits {
			return call, fmt.Errorf("it takes a number of commits from 1 to %d", maxCommits)
		}
		call.Name, args.Command = "terminal", fmt.Sprint("git log --no-ext-diff --patch -n ", count)
	case "folder":
		call.Name, args.Pattern, args.Target, args.Limit = "search_files", "*", "files", folderEntries
		args.Path, err = r.inWorkingDir(ctx, target)
	case "file":
		call.Name, args.Limit = "read_file", fileLines
		if lines := linesPattern().FindStringSubmatch(target); lines != nil {
			args.Offset, _ = strconv.Atoi(lines[1])
			last, _ := strconv.Atoi(cmp.Or(lines[2], lines[1]))
			if target, args.Limit = strings.TrimSuffix(target, lines[0]), last-args.Offset+1; args.Offset < 1 || args.Limit < 1 {
				return call, errors.New("lines count from 1, and a range runs upward, as in :10-25")
			}
		}
		args.Path, err = r.inWorkingDir(ctx, target)
	default:
		call.Name, args.URLs = "web_extract", []string{strings.Trim(target, `"`)}
	}
	encoded, _ := json.Marshal(args) // strings and numbers
	call.ID, call.Arguments = "reference", string(encoded)
	return call, err
}

func (r *run) inWorkingDir(ctx context.Context, name string) (string, error) {
	facts, err := r.Host.Facts(ctx)
	if err != nil {
		return "", err
	}
	files, err := r.Host.Files(ctx)
	if err != nil {
		return "", err
	}
	dir, err := files.Resolve(r.shell.Dir())
	if err != nil {
		return "", err
	}
	resolved, err := files.Resolve(host.Join(facts, dir, strings.Trim(name, `"`)))
	if err == nil && !within(dir, resolved) && !within(r.Dir, resolved) {
		err = fmt.Errorf("it is outside the working directory %s", r.Dir)
	}
	return resolved, err
}

func referenceText(outcome tool.Outcome) (string, error) {
	var result struct {
		Content, Output, Hint string
		Files                 []string
		Untrusted             string
		Results               []struct {
			Content string
			Length  int
		}
		Binary bool `json:"is_binary"`
		Image  bool `json:"is_image"`
	}
	err := json.Unmarshal([]byte(outcome.Result), &result)
	switch {
	case outcome.Failure != "":
		return "", fmt.Errorf("%s %.200s", outcome.Failure, result.Output)
	case result.Binary || result.Image:
		return "", errors.New("it is not text")
	}
	for _, page := range result.Results {
		if result.Content = "[" + result.Untrusted + "]\n" + quote.Fence(page.Content); page.Length > 0 {
			result.Hint = fmt.Sprintf("That is the start of %d characters; web_extract reads on.", page.Length)
		}
	}
	text := cmp.Or(result.Content+result.Output+strings.Join(result.Files, "\n"), "(empty)")
	return strings.TrimSpace(text + "\n" + result.Hint), err
}
