package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// maxChoices is how many fit on a small screen. The others are found by typing.
const maxChoices = 12

var errCancelled = errors.New("cancelled; nothing more was changed")

// option is a value to choose, and a few words on it.
type option struct{ value, note string }

// askLine is ask with a default, where the end of the input cancels.
func (a *app) askLine(ctx context.Context, question, fallback string) (string, error) {
	if fallback != "" {
		question += " [" + clip(fallback, 60) + "]"
	}
	fmt.Fprint(a.stderr, question+": ")
	answer, err := a.readLine(ctx)
	if err != nil {
		fmt.Fprintln(a.stderr)
		return "", errCancelled
	}
	return cmp.Or(answer, fallback), nil
}

func (a *app) askYes(ctx context.Context, question string, fallback bool) (bool, error) {
	answer, err := a.askLine(ctx, question+" (y/n)", map[bool]string{true: "y", false: "n"}[fallback])
	return strings.HasPrefix(strings.ToLower(answer), "y") || answer == "是", err
}

// choose takes a number, a value, or a part of one, which narrows the list. Enter takes the first.
// With other set, text that matches nothing is a value too.
func (a *app) choose(ctx context.Context, title string, options []option, other bool) (string, error) {
	for shown := options; ; {
		fmt.Fprintln(a.stderr, "\n"+title)
		width := 0
		listed := shown[:min(len(shown), maxChoices)]
		for _, o := range listed {
			width = max(width, len(clip(o.value, 60)))
		}
		for i, o := range listed {
			fmt.Fprintln(a.stderr, strings.TrimRight(fmt.Sprintf("  %2d  %-*s  %s", i+1, width, clip(o.value, 60), clip(o.note, 100)), " "))
		}
		if len(shown) > maxChoices {
			fmt.Fprintf(a.stderr, "      and %d more: type a part of a name\n", len(shown)-maxChoices)
		}
		answer, err := a.askLine(ctx, "Number or name", "1")
		if n, notNumber := strconv.Atoi(answer); err != nil {
			return "", err
		} else if notNumber == nil && n >= 1 && n <= len(listed) {
			return listed[n-1].value, nil
		}
		if i := slices.IndexFunc(options, func(o option) bool { return strings.EqualFold(o.value, answer) }); i >= 0 {
			return options[i].value, nil
		}
		shown = slices.DeleteFunc(slices.Clone(options), func(o option) bool { return !strings.Contains(strings.ToLower(o.value), strings.ToLower(answer)) })
		switch {
		case len(shown) == 0 && other:
			return answer, nil
		case len(shown) == 0:
			fmt.Fprintf(a.stderr, "There is no %q.\n", clip(answer, 60))
			shown = options
		case other:
			shown = append(shown[:min(len(shown), maxChoices-1)], option{answer, "as typed"})
		}
	}
}
