"""What the forms of the admin and the portal share."""
