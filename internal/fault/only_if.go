package fault

// OnlyIf returns err if condition holds, and otherwise nil.
func OnlyIf(condition bool, err error) error {
	if condition {
		return err
	}
	return nil
}
