package fault

func OnlyIf(condition bool, err error) error {
	if condition {
		return err
	}
	return nil
}
