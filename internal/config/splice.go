package config

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"
)

// document changes one key of config.yaml. It edits the parsed YAML, rewrites only the
// lines of the smallest entry that holds the change, and checks that the two then agree.
type document struct {
	file  textFile
	lines []string
	top   *yaml.Node
	tree  *node
}

func openDocument(file textFile) (*document, error) {
	top, err := parseYAML(file)
	if err != nil {
		return nil, err
	}
	tree, err := buildTree(file.path, top)
	return &document{file: file, lines: slices.Collect(strings.Lines(endLine(file.text))), top: top, tree: tree}, err
}

// step is one key on the way down: parent.Content[at] is its value.
type step struct {
	parent *yaml.Node
	at     int
}

func (s step) key() *yaml.Node   { return s.parent.Content[s.at-1] }
func (s step) value() *yaml.Node { return s.parent.Content[s.at] }

// ownsLines reports whether the key and its value can be rewritten apart from their neighbours.
func (s step) ownsLines() bool { return s.parent.Kind == yaml.MappingNode && isBlock(s.parent) }

func isBlock(y *yaml.Node) bool { return y.Style&yaml.FlowStyle == 0 && len(y.Content) > 0 }

// find follows path as far as it is written in the file.
func (d *document) find(path []string) (steps []step, last *yaml.Node) {
	last = d.top
	for depth, key := range path {
		at, keys := -1, keysIn(path[:depth])
		for i, y := range last.Content {
			if last.Kind == yaml.SequenceNode && strconv.Itoa(i) == key {
				at = i
			} else if last.Kind == yaml.MappingNode && i%2 == 0 {
				if proper, _ := properKey(keys, y.Value); proper == key {
					at = i + 1
				}
			}
		}
		if at < 0 {
			break
		}
		steps, last = append(steps, step{last, at}), last.Content[at]
	}
	return steps, last
}

// value returns what is written at path, or nil.
func (d *document) value(path []string) *yaml.Node {
	if steps, last := d.find(path); len(steps) == len(path) {
		return last
	}
	return nil
}

func (d *document) set(path []string, value *yaml.Node) (textFile, error) {
	steps, last := d.find(path)
	depth := len(steps)
	if depth == len(path) {
		// The line's comment follows the value, unless that starts on the next line.
		comment, holder := last.LineComment, value
		if s := steps[depth-1]; s.ownsLines() {
			comment, s.key().LineComment = cmp.Or(comment, s.key().LineComment), ""
			if isBlock(value) {
				holder = s.key()
			}
		}
		holder.LineComment = comment
		value.Anchor = last.Anchor
		*last = *value
		return d.rewrite(steps)
	}
	if inherited := d.tree.at(path[:depth+1]...); inherited != nil && len(inherited.kids) > 0 && depth+1 < len(path) {
		return d.file, d.tooTangled()
	}
	for _, key := range slices.Backward(path[depth+1:]) {
		value = containerOf(key, value)
	}
	added := containerOf(path[depth], value)
	switch {
	case last.Kind == yaml.SequenceNode && (path[depth] == strconv.Itoa(len(last.Content))):
		added = &yaml.Node{Kind: yaml.SequenceNode, Content: []*yaml.Node{value}}
	case last.Kind == yaml.SequenceNode:
		return d.file, fmt.Errorf("%s is a list; name an item by its number, from 0 to %d", dotted(path[:depth]), len(last.Content))
	case last.Kind == yaml.MappingNode:
		added = mappingOf(path[depth], value)
	case last.Kind == yaml.AliasNode:
		alias := *last
		*last = *mappingOf("<<", &alias)
		last.Content = append(last.Content, added.Content...)
		return d.rewrite(steps)
	case isNull(last) || last.Value == "":
		return d.set(path[:depth], added)
	default:
		for _, s := range spellings() { // `model: x` becomes `model: {default: x}`
			if key, ok := strings.CutPrefix(s.key, s.other+"."); ok && fits(s.other, path[:depth]) {
				old := *last
				*last = *mappingOf(key, &old)
				last.Content = append(last.Content, added.Content...)
				return d.rewrite(steps)
			}
		}
		return d.file, fmt.Errorf("%s holds a single value, not a section; first run `hermes config unset %[1]s`", dotted(path[:depth]))
	}
	return d.extend(steps, last, added)
}

func mappingOf(key string, value *yaml.Node) *yaml.Node {
	return &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{{Kind: yaml.ScalarNode, Value: key}, value}}
}

// containerOf starts a list for the key 0, and a section for any other.
func containerOf(key string, value *yaml.Node) *yaml.Node {
	if key == "0" {
		return &yaml.Node{Kind: yaml.SequenceNode, Content: []*yaml.Node{value}}
	}
	return mappingOf(key, value)
}

// extend adds the content of added to the end of container, which steps lead to.
func (d *document) extend(steps []step, container, added *yaml.Node) (textFile, error) {
	old, block := container.Content, isBlock(container)
	container.Content = append(old, added.Content...)
	switch {
	case container.Line == 0: // the file has no settings yet
		return d.splice(len(d.lines), len(d.lines), "", added)
	case block && container.Kind == yaml.MappingNode:
		key := old[len(old)-2]
		end := d.end(key)
		return d.splice(end, end, strings.Repeat(" ", key.Column-1), added)
	case block && steps[len(steps)-1].ownsLines():
		end := d.end(steps[len(steps)-1].key())
		return d.splice(end, end, strings.Repeat(" ", container.Column-1), added)
	case len(old) == 0:
		container.Style = 0
		if len(steps) > 0 && steps[len(steps)-1].ownsLines() {
			steps[len(steps)-1].key().LineComment, container.LineComment = container.LineComment, ""
		}
	}
	return d.rewrite(steps)
}

// unset removes the key at path, which must be written in the file, and sections that it empties.
func (d *document) unset(path []string) (textFile, error) {
	steps, _ := d.find(path)
	last := steps[len(steps)-1]
	for len(steps) > 1 && last.parent.Kind == yaml.MappingNode && len(last.parent.Content) == 2 && last.parent.Anchor == "" {
		steps = steps[:len(steps)-1]
		last = steps[len(steps)-1]
	}
	if last.parent.Kind == yaml.SequenceNode {
		last.parent.Content = slices.Delete(last.parent.Content, last.at, last.at+1)
		return d.rewrite(steps[:len(steps)-1])
	}
	key, alone := last.key(), last.ownsLines()
	last.parent.Content = slices.Delete(last.parent.Content, last.at-1, last.at+1)
	if alone && (len(last.parent.Content) > 0 || len(steps) == 1) && strings.TrimSpace(d.prefix(key)) == "" {
		return d.splice(key.Line-1, d.end(key), "", nil)
	}
	return d.rewrite(steps[:len(steps)-1])
}

// rewrite renders again the last of steps that has lines of its own.
func (d *document) rewrite(steps []step) (textFile, error) {
	for _, s := range slices.Backward(steps) {
		if s.ownsLines() {
			key := s.key()
			key.HeadComment = "" // it is above the lines that are replaced
			entry := &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{key, s.value()}}
			return d.splice(key.Line-1, d.end(key), d.prefix(key), entry)
		}
	}
	return d.splice(0, len(d.lines), "", d.top)
}

// prefix is what stands before key on its line: spaces, and the dash of a list item.
func (d *document) prefix(key *yaml.Node) string {
	line := d.lines[min(key.Line, len(d.lines))-1]
	return line[:min(key.Column-1, len(line))]
}

// end returns the index of the first line after key's value.
func (d *document) end(key *yaml.Node) int {
	end := min(key.Line, len(d.lines))
	for i := end; i < len(d.lines); i++ {
		text := strings.TrimLeft(d.lines[i], " ")
		indent := len(d.lines[i]) - len(text)
		switch text = strings.TrimSpace(text); {
		case text == "":
		case indent >= key.Column, indent == key.Column-1 && (text == "-" || strings.HasPrefix(text, "- ") || text[0] == ']' || text[0] == '}'):
			end = i + 1
		case text[0] != '#':
			return end
		}
	}
	return end
}

// splice puts content, if any, in place of the lines from start to end, and keeps their comments.
func (d *document) splice(start, end int, prefix string, content *yaml.Node) (textFile, error) {
	var fresh []string
	if content != nil {
		tidy(content)
		rendered, err := yaml.Dump(content, yaml.WithIndent(2), yaml.WithLineWidth(-1), yaml.WithCompactSeqIndent(false))
		if err != nil {
			return d.file, d.tooTangled()
		}
		for line := range strings.Lines(string(rendered)) {
			if line != "\n" {
				line = prefix + line
			}
			fresh, prefix = append(fresh, line), strings.Repeat(" ", len(prefix))
		}
	}
	start = min(start, end)
	for _, old := range d.lines[start:end] {
		words := strings.Fields(old)
		at := slices.IndexFunc(fresh, func(line string) bool { return slices.Equal(strings.Fields(line), words) })
		if at < 0 && len(words) > 0 && words[0][0] == '#' {
			fresh = append(fresh, old)
		}
	}
	if end-start == 1 && len(fresh) == 1 { // keep a comment's distance from its value
		if before, comment, ok := strings.Cut(fresh[0], " #"); ok {
			if oldBefore, same := strings.CutSuffix(d.lines[start], "#"+comment); same {
				fresh[0] = before + oldBefore[len(strings.TrimRight(oldBefore, " \t")):] + "#" + comment
			}
		}
	}
	file := d.file
	file.text = strings.Join(slices.Concat(d.lines[:start], fresh, d.lines[end:]), "")
	want, wantErr := buildTree(file.path, d.top)
	if got, err := parseTree(file); err != nil || wantErr != nil || !got.same(want) {
		return d.file, d.tooTangled()
	}
	return file, nil
}

// tidy drops what rendering would add: comments from below the entry, and a merge key's tag.
func tidy(y *yaml.Node) {
	y.FootComment = ""
	if y.Tag == "!!merge" {
		y.Tag = ""
	}
	for _, kid := range y.Content {
		tidy(kid)
	}
}

func (d *document) tooTangled() error {
	return fmt.Errorf("%s shares or lays out that key in a way that cannot be changed safely; use `hermes config edit`", d.file.path)
}
