"""The data types that stages exchange: views, their optional columns, link graphs and drop reasons."""
