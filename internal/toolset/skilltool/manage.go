package skilltool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"unicode/utf8"

	"hermes/internal/guard/secret"
	"hermes/internal/store/skills"
	"hermes/internal/tool"
	"hermes/internal/turn"
)

type manageArgs struct {
	Action      string  `json:"action" jsonschema:"create, edit, patch, write_file, remove_file or delete"`
	Name        string  `json:"name"`
	Content     string  `json:"content,omitempty" jsonschema:"the whole SKILL.md, for create and edit"`
	Category    string  `json:"category,omitempty"`
	Old         string  `json:"old_string,omitempty"`
	New         *string `json:"new_string,omitempty"`
	ReplaceAll  bool    `json:"replace_all,omitempty"`
	File        string  `json:"file_path,omitempty"`
	FileContent *string `json:"file_content,omitempty"`
}

type manageResult struct {
	Success bool   `json:"success"`
	Path    string `json:"path,omitempty"`
}

func (t toolset) manage(_ context.Context, env *tool.Env, args manageArgs) (tool.Call, error) {
	if env.Caller.Role != turn.Admin {
		return tool.Call{}, tool.Blocked{Rule: "shared-skills", Reason: "only an admin may change skills"}
	}
	if written := args.Content + *cmp.Or(args.New, new("")) + *cmp.Or(args.FileContent, new("")); strings.Contains(written, secret.Placeholder) {
		return tool.Call{}, tool.Blocked{Rule: "masked-text", Reason: "the text holds the placeholder of a hidden secret; name a variable in required_environment_variables instead"}
	}
	return tool.Call{
		Summary: strings.TrimSpace(args.Action + " " + args.Name + " " + args.File),
		Effects: []tool.Effect{{Kind: tool.Change}},
		Run: func(context.Context) (any, error) {
			path, err := t.apply(args)
			if errors.Is(err, skills.ErrSimilar) {
				err = fmt.Errorf("%w; patch that one, or give this one a name and description that show how it differs", err)
			}
			return manageResult{true, path}, err
		},
	}, nil
}

func (t toolset) apply(args manageArgs) (path string, err error) {
	replaceWith := func(text *string) func(string, bool) (*string, error) {
		return func(string, bool) (*string, error) { return text, nil }
	}
	switch {
	case args.Action == "create":
		if path, err = t.library.Add(args.Name, args.Category, skills.Contents{skills.Main: []byte(args.Content)}, false); err != nil {
			return "", err
		}
		return path, t.library.Note(args.Name, func(r *skills.Record) { r.CreatedBy = skills.ByAgent })
	case args.Action == "delete":
		return t.library.Remove(args.Name)
	case args.Action == "edit":
		return "", t.library.Change(args.Name, skills.Main, replaceWith(&args.Content))
	case args.Action == "write_file" && args.File != "" && args.FileContent != nil:
		return "", t.library.Change(args.Name, args.File, replaceWith(args.FileContent))
	case args.Action == "remove_file" && args.File != "":
		return "", t.library.Change(args.Name, args.File, replaceWith(nil))
	case args.Action == "patch" && args.Old != "" && args.New != nil:
		return "", t.library.Change(args.Name, cmp.Or(args.File, skills.Main), args.patch)
	}
	return "", errors.New("create and edit take content; patch takes old_string and new_string; write_file takes file_path and file_content; remove_file takes file_path")
}

func (args manageArgs) patch(text string, exists bool) (*string, error) {
	old, replacement := args.Old, *args.New
	if strings.Contains(text, "\r\n") && !strings.Contains(old, "\r") {
		old, replacement = strings.ReplaceAll(old, "\n", "\r\n"), strings.ReplaceAll(replacement, "\n", "\r\n")
	}
	switch count := strings.Count(text, old); {
	case !exists:
		return nil, fs.ErrNotExist
	case strings.ContainsRune(text, utf8.RuneError):
		return nil, errors.New("the file is not UTF-8, and a patch would destroy its other characters; convert it first")
	case count == 0 || count > 1 && !args.ReplaceAll:
		return nil, fmt.Errorf("old_string is there %d times; it must be there exactly once, or set replace_all", count)
	}
	return new(strings.ReplaceAll(text, old, replacement)), nil
}
