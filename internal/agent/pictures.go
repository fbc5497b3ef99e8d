package agent

import (
	"context"
	"fmt"
	"strings"

	"hermes/internal/guard/quote"
)

const describePicture = "Describe this picture for someone who cannot see it, and copy out all its text. It came with this message:\n\n%.2000s"

// inWords replaces a message's pictures with descriptions, for a model that cannot see. One that
// cannot be described is told of, to the model and the caller.
func (r *run) inWords(ctx context.Context, input Input) Input {
	if r.Describe == nil {
		return input
	}
	for _, image := range input.Images {
		description, err := r.Describe(ctx, image, fmt.Sprintf(describePicture, input.Text))
		if description = "[A picture, as another model describes it]\n" + quote.Fence(description); err != nil {
			description = "[A picture that could not be shown to you]"
			r.notice(err.Error())
		}
		input.Attached = strings.TrimSpace(input.Attached + "\n\n" + description)
	}
	input.Images = nil
	return input
}
