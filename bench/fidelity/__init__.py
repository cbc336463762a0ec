"""How closely `precision="i16"` follows f32, for trained models on real photos, text and speech."""
