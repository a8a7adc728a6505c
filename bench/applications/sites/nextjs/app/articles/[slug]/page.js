import content from "../../../content.json";
import ArticleList from "../../article-list";

export default async function Article({ params }) {
  const { slug } = await params;
  const article = content.articles.find((article) => article.slug == slug);
  return (
    <>
      <h1>{article.title}</h1>
      {article.image && <img src={article.image} width="240" height="80" alt="" />}
      <p>{article.text}</p>
      <ArticleList links={article.related} />
    </>
  );
}
