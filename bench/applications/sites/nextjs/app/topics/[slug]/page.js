import content from "../../../content.json";
import ArticleList from "../../article-list";

// Topics are prerendered and articles are rendered on request. Next.js prefetches the two differently.
export const generateStaticParams = () => content.topics.map(({ slug }) => ({ slug }));

export default async function Topic({ params }) {
  const { slug } = await params;
  const topic = content.topics.find((topic) => topic.slug == slug);
  return <><h1>{topic.title}</h1><ArticleList links={topic.articles} /></>;
}
