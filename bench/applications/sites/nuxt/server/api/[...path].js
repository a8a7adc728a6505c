import content from "../../content.json";

export default defineEventHandler((event) => {
  const [collection, slug] = getRouterParam(event, "path").split("/");
  const items = content[collection];
  return slug ? items.find((item) => item.slug == slug) : items.map(({ id, slug, title }) => ({ id, slug, title }));
});
