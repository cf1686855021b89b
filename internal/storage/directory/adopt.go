package directory

import "context"

// Adopt lists a workspace that was made elsewhere, once its log has been copied here.
func (d *Directory) Adopt(ctx context.Context, e Entry) error {
	if err := d.takeTurn(ctx); err != nil {
		return err
	}
	defer d.endTurn()
	if err := d.admit(ctx, e); err != nil {
		return err
	}
	return d.list(ctx, e)
}
