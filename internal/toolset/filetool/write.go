package filetool

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"unicode/utf8"

	"hermes/internal/host"
	"hermes/internal/tool"
	"hermes/internal/turn"
)

type writeArgs struct {
	Path    string `json:"path"`
	Content string `json:"content"`
}

type writeResult struct {
	BytesWritten int    `json:"bytes_written"`
	DirsCreated  bool   `json:"dirs_created,omitempty"`
	Warning      string `json:"warning,omitempty"`
	changes      `json:"-"`
}

// changes implements tool.Changer.
type changes []turn.FileChange

func (c changes) Changes() []turn.FileChange { return c }

func write(ctx context.Context, env *tool.Env, args writeArgs) (tool.Call, error) {
	paths, err := newResolver(ctx, env)
	if err != nil {
		return tool.Call{}, err
	}
	name, err := paths.declare(tool.Write, args.Path)
	if err != nil {
		return tool.Call{}, err
	}
	return paths.call(args.Path, func(_ context.Context, files host.FS) (any, error) {
		old, err := readStart(files, name)
		if err != nil {
			return nil, err
		}
		if !isBinary([]byte(old)) && !utf8.ValidString(old) || isUTF16([]byte(old[:min(len(old), 2)])) {
			return nil, fmt.Errorf("%s is not UTF-8, and overwriting it would change its encoding; "+
				"use patch for ASCII edits, or convert or delete it in the terminal first", name)
		}
		content, warning := keepConventions(old, args.Content)
		created, err := makeParents(files, name)
		if err != nil {
			return nil, err
		}
		return writeResult{len(content), len(created) > 0, warning, changes{{Path: name, Before: old, After: content}}}, save(files, name, content)
	}), nil
}

// readStart returns enough of a file to tell its conventions: nothing if it is new or write-only.
func readStart(files host.FS, name string) (string, error) {
	const enough = 1 << 20
	file, info, err := host.Open(files, name)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, min(info.Size(), enough)))
	start := string(data)
	if len(start) == enough { // do not end inside a character
		start = start[:strings.LastIndexByte(start, '\n')+1]
	}
	return start, err
}

// keepConventions carries over the BOM and the CRLF endings that read_file does not show.
func keepConventions(old, content string) (_, warning string) {
	if content == "" {
		return "", ""
	}
	var kept []string
	if strings.HasPrefix(old, bom) && !strings.HasPrefix(content, bom) {
		content, kept = bom+content, append(kept, "BOM")
	}
	if 2*strings.Count(old, "\r\n") > strings.Count(old, "\n") && strings.Contains(content, "\n") && !strings.Contains(content, "\r\n") {
		content, kept = toCRLF(content), append(kept, "CRLF line endings")
	}
	if kept != nil {
		warning = "The file keeps its " + strings.Join(kept, " and ") + "; use the terminal to convert it."
	}
	return content, warning
}
