{
  hostName = "blog.example.org";
  port = 8080

  root = "/var/www/blog";
  compression.enable = true;
}
