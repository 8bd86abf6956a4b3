package imagebuild

import "foundry/internal/backend"

// Tag returns the name of the image that is built from the context with that digest.
func Tag(digest string) string { return backend.ImageRepository + ":project-" + digest[:32] }
